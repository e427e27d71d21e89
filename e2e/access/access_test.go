// Package access tests a broker that teams share: tokens, roles, tenants and TLS.
package access

import (
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
