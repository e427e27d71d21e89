package peer

import "golang.org/x/sys/unix"

const tellsUnix = true

func unixUser(fd int) User {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Unknown
	}
	return User(credentials.Uid)
}
