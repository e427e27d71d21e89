//go:build unix

package hostinfo

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// DescriptorLimit is the hard limit on each process's open files, or 0 if it is not known.
func DescriptorLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return uint64(limit.Max) //nolint:unconvert // signed on the BSDs
}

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

// The signals that halt a process, and let it go on.
const (
	Halt     = syscall.SIGSTOP
	Continue = syscall.SIGCONT
)
