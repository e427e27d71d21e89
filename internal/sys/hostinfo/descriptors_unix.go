//go:build unix

package hostinfo

import "syscall"

// DescriptorLimit is the hard limit on each process's open files, or 0 if it is not known.
func DescriptorLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return uint64(limit.Max) //nolint:unconvert // signed on the BSDs
}
