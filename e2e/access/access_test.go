// Package access tests a broker that teams share: tokens, roles, tenants and TLS.
package access

import (
	"testing"

	h "github.com/browserbroker/browserbroker/e2e/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
