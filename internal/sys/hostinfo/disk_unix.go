//go:build linux || darwin

package hostinfo

import "golang.org/x/sys/unix"

func diskAvailable(dir string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, err
	}
	if disk.Files > 0 && disk.Ffree == 0 {
		return 0, nil
	}
	return int64(disk.Bavail) * int64(disk.Bsize), nil //nolint:unconvert // its type depends on the system
}
