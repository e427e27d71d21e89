package peer

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

const tellsUnix = true

func unixUser(fd int) User {
	credentials, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return Unknown
	}
	return User(credentials.Uid)
}

func socketUser(_, _ netip.AddrPort) (user int, found bool) { return 0, false }
