//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kardianos/service"
)

// slowDrain is an agent whose broker is still running for some looks at its status.
type slowDrain struct {
	service.Service
	looks             int
	unloaded, tooSoon bool
}

func (d *slowDrain) Status() (service.Status, error) {
	if d.looks == 0 {
		return service.StatusStopped, nil
	}
	d.looks--
	return service.StatusRunning, nil
}

func (d *slowDrain) Stop() error {
	d.unloaded, d.tooSoon = true, d.looks > 0
	return nil
}

func TestALaunchAgentIsUnloadedOnlyAfterItsDrain(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if err := os.WriteFile(filepath.Join(dir, "launchctl"), []byte("#!/bin/sh\necho \"$@\" >\"$0.args\"\n"),
		0o700); err != nil {
		t.Fatal(err)
	}
	agent := &slowDrain{looks: 2}
	err := launchAgent{Service: agent}.Stop()
	args, _ := os.ReadFile(filepath.Join(dir, "launchctl.args"))
	if err != nil || !strings.HasPrefix(string(args), "kill SIGTERM gui/") || !agent.unloaded || agent.tooSoon {
		t.Errorf("launchctl got %q, and the agent is %+v: %v", args, agent, err)
	}
}
