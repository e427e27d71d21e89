package pid1

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

var passedOn = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
}

// Supervise returns nil at once unless this is process 1. Then it starts the program again, passes signals to it,
// collects orphans, and exits when the program does: with its code, or with 128 + N if signal N killed it.
func Supervise() error {
	if os.Getpid() != 1 {
		return nil
	}
	signals := make(chan os.Signal, 16)
	for _, s := range passedOn {
		if !signal.Ignored(s) { // the child inherits an ignored signal only while nobody listens for it
			signal.Notify(signals, s)
		}
	}
	child, err := startAgain()
	if err != nil {
		return fmt.Errorf("as process 1, cannot start itself again: %w", err)
	}
	go func() {
		for s := range signals {
			_ = child.Signal(s) // it fails only when the child has exited
		}
	}()
	status, err := reapUntil(child.Pid)
	if err != nil {
		return fmt.Errorf("as process 1, cannot wait for children: %w", err)
	}
	code := status.ExitStatus()
	if status.Signaled() {
		code = 128 + int(status.Signal())
	}
	os.Exit(code)
	return nil
}

func startAgain() (*os.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.StartProcess(self, os.Args, &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		// In this process's group it would get a terminal's Ctrl-C twice: directly, and passed on.
		Sys: &syscall.SysProcAttr{Setpgid: true},
	})
}

// reapUntil waits for every child until the one with that id has ended.
func reapUntil(child int) (syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == child || err != nil && !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}
