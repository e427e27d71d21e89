// Package peer asks the system which user is at the other end of a local connection.
package peer

import (
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
)

// User is a user id.
type User int

// Unknown is the user of a peer on another host, of one that has hung up, and of all on a system that does not tell.
const Unknown User = -1

// Self is this process's user.
func Self() User { return User(os.Geteuid()) }

// IsSelfOrRoot reports whether the user could read this process's files anyway.
func (u User) IsSelfOrRoot() bool { return u != Unknown && (u == Self() || u == 0) }

// Of returns the user who has the other end of a TCP or Unix connection.
func Of(conn net.Conn) User {
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		if user, found := socketUser(plain(remote), plain(conn.LocalAddr().(*net.TCPAddr))); found {
			return User(user)
		}
		return Unknown
	}
	user := Unknown
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { user = unixUser(int(fd)) })
		}
	}
	return user
}

func plain(address *net.TCPAddr) netip.AddrPort {
	return netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), address.AddrPort().Port())
}

// Tells reports whether Of works for a network, "tcp" or "unix".
func Tells(network string) bool {
	if network == "unix" {
		return tellsUnix
	}
	return tellsTCP()
}

// tellsTCP tries, because a kernel without socket diagnostics answers as if the socket did not exist.
var tellsTCP = sync.OnceValue(func() bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return false
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return false
	}
	defer conn.Close()
	user, found := socketUser(plain(conn.LocalAddr().(*net.TCPAddr)), plain(conn.RemoteAddr().(*net.TCPAddr)))
	return found && User(user) == Self()
})
