package tunnel

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
)

// peer is all that can be known of who has connected, since Chrome has no SOCKS authentication.
type peer struct {
	ip   netip.Addr
	user int
}

// unknownUser is that of a peer on another host, or on a system that does not tell.
const unknownUser = -1

func (p peer) String() string { return fmt.Sprintf("%s (user %d)", p.ip, p.user) }

// childPeer is a browser that this process has launched.
func childPeer() peer {
	child := peer{netip.MustParseAddr(loopback), unknownUser}
	if knowsUsers() {
		child.user = os.Geteuid()
	}
	return child
}

// peerOf reports false for a local peer that has hung up already, whose user the system has forgotten.
func peerOf(conn *net.TCPConn) (from peer, open bool) {
	local, remote := addrPort(conn.LocalAddr()), addrPort(conn.RemoteAddr())
	from = peer{remote.Addr(), unknownUser}
	if !knowsUsers() {
		return from, true
	}
	user, found := socketUser(remote, local)
	if found {
		from.user = user
	}
	return from, found || !remote.Addr().IsLoopback()
}

func addrPort(address net.Addr) netip.AddrPort {
	ap := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}

// knowsUsers tries, because a kernel without socket diagnostics answers as if the socket did not exist.
var knowsUsers = sync.OnceValue(func() bool {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return false
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return false
	}
	defer conn.Close()
	user, found := socketUser(addrPort(conn.LocalAddr()), addrPort(conn.RemoteAddr()))
	return found && user == os.Geteuid()
})
