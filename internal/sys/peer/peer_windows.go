package peer

import "net/netip"

const tellsUnix = false

func unixUser(int) User { return Unknown }

func socketUser(_, _ netip.AddrPort) (user int, found bool) { return 0, false }
