package tunnel

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/browserbroker/browserbroker/internal/sys/peer"
)

// caller is all that can be known of who has connected, since Chrome has no SOCKS authentication.
type caller struct {
	ip   netip.Addr
	user peer.User
}

func (c caller) String() string { return fmt.Sprintf("%s (user %d)", c.ip, c.user) }

// childCaller is a browser that this process has launched.
func childCaller() caller {
	child := caller{netip.MustParseAddr(loopback), peer.Unknown}
	if peer.Tells("tcp") {
		child.user = peer.Self()
	}
	return child
}

// callerOf reports false for a local caller that has hung up already, whose user the system has forgotten.
func callerOf(conn *net.TCPConn) (from caller, open bool) {
	from = caller{conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), peer.Unknown}
	if !peer.Tells("tcp") {
		return from, true
	}
	from.user = peer.Of(conn)
	return from, from.user != peer.Unknown || !from.ip.IsLoopback()
}
