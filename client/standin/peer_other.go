//go:build !linux

package standin

import "net"

// fromOwnUser cannot tell here, so the port is as open to local users as Chrome's own.
func fromOwnUser(net.Conn) bool { return true }
