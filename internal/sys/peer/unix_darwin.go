package peer

import "golang.org/x/sys/unix"

const tellsUnix = true

func unixUser(fd int) User {
	credentials, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return Unknown
	}
	return User(credentials.Uid)
}
