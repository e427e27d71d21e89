package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// reaperWord is the first argument with which the benchmark starts itself as a reaper.
const reaperWord = "reap"

// reap runs a command and adopts its orphans, whose CPU time would otherwise be lost. chromedriver kills Chrome's main
// process, so most of Chrome ends as orphans.
func reap(command []string) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	stopped := make(chan os.Signal, 1)
	signal.Notify(stopped, os.Interrupt, syscall.SIGTERM)
	err := cmd.Start()
	if err != nil {
		return err
	}
	go func() {
		<-stopped
		_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL) // chromedriver leaves a browser running if that has a wrapper script
	}()
	for err == nil || errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(-1, nil, 0, nil)
	}
	return err
}
