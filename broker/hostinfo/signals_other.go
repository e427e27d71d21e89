//go:build !unix

package hostinfo

import "syscall"

// Halt and Continue do nothing on this system.
const Halt, Continue = syscall.Signal(0), syscall.Signal(0)
