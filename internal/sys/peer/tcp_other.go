//go:build !linux

package peer

import "net/netip"

func socketUser(_, _ netip.AddrPort) (user int, found bool) { return 0, false }
