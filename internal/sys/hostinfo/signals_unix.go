//go:build unix

package hostinfo

import "syscall"

// The signals that halt a process, and let it go on.
const (
	Halt     = syscall.SIGSTOP
	Continue = syscall.SIGCONT
)
