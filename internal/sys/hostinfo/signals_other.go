//go:build !unix

package hostinfo

import "syscall"

// Halt and Continue do nothing on this system.
const (
	Halt     = syscall.Signal(0)
	Continue = syscall.Signal(0)
)
