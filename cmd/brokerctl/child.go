package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Exit codes as a shell gives them.
const (
	cannotRun  exitCode = 126
	notFound   exitCode = 127
	signalBase exitCode = 128
)

// runChild runs a program with more variables, and passes signals on to it until it exits.
func (a *app) runChild(program string, args, variables []string) (code exitCode, started bool) {
	child := exec.Command(program, args...) //nolint:gosec,noctx // the user's own command, which only signals stop
	child.Env = append(os.Environ(), variables...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, a.stdout, a.stderr

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, withHangup(passedSignals...)...)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		a.say("cannot run %s: %v", program, errors.Unwrap(err))
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return notFound, false
		}
		return cannotRun, false
	}

	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = child.Wait() // ProcessState tells more
	}()
	for {
		select {
		case s := <-signals:
			if !sentByTerminal(s) {
				_ = child.Process.Signal(s) // it may have just exited
			}
		case <-exited:
			if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return signalBase + exitCode(status.Signal()), true
			}
			return exitCode(child.ProcessState.ExitCode()), true
		}
	}
}
