package harness

import (
	"testing"

	"github.com/browserbroker/browserbroker/internal/testkit/relay"
)

// Relay passes TCP connections on, and can break them.
type Relay = relay.Relay

// NewRelay listens on loopback and relays to target, until the test ends.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	r, err := relay.Listen(target)
	Check(t, err)
	t.Cleanup(r.Close)
	return r
}
