package harness

import "syscall"

// childAttributes make a process stop even when the test binary panics or times out, and so runs no clean-up.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
