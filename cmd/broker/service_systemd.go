package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kardianos/service"

	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
)

const systemdName = serviceName + ".service"

var errNoManager = errors.New("your systemd does not answer, which needs you to be logged in as this user")

// systemdUnitFile is installed if its file is there. The library goes by systemd's state, which outlasts the file after
// a failure, and cannot tell a missing unit from a systemd that does not answer.
type systemdUnitFile struct {
	program program
	path    string
}

func systemctl(args ...string) (string, error) {
	out, err := exec.Command("systemctl", append([]string{"--user"}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("systemctl %s: %w: %.300s", args[0], err, strings.TrimSpace(string(out)))
	}
	return strings.TrimSpace(string(out)), nil
}

func (u systemdUnitFile) Status() (service.Status, error) {
	state, err := systemctl("show", "--property=ActiveState", "--value", systemdName)
	if err != nil {
		return service.StatusUnknown, fmt.Errorf("%w (%w)", errNoManager, err)
	}
	if _, err := os.Lstat(u.path); errors.Is(err, fs.ErrNotExist) {
		return service.StatusUnknown, service.ErrNotInstalled
	}
	switch state {
	case "active":
		return service.StatusRunning, nil
	case "failed":
		return service.StatusStopped, errors.New("it has failed")
	}
	return service.StatusStopped, nil
}

// Install keeps the file private, since a proxy's variable may hold a password.
func (u systemdUnitFile) Install() error {
	err := os.MkdirAll(filepath.Dir(u.path), 0o755)
	if err == nil {
		err = privatefile.Write(u.path, []byte(systemdUnit(u.program)))
	}
	if err != nil {
		return err
	}
	if _, err = systemctl("enable", u.path); err != nil { // systemd may look in another folder than the shell names
		_ = os.Remove(u.path) // it would be in the way of the next attempt
	}
	return err
}

func (systemdUnitFile) Start() error {
	forgetFailure() // which would count towards the limit on starts
	_, err := systemctl("start", systemdName)
	return err
}

func (systemdUnitFile) Stop() error {
	_, err := systemctl("stop", systemdName)
	return err
}

func (u systemdUnitFile) Uninstall() error {
	if _, err := systemctl("disable", "--now", systemdName); err != nil { // it may be between two starts
		return err
	}
	if err := os.Remove(u.path); err != nil {
		return err
	}
	forgetFailure()
	_, err := systemctl("daemon-reload")
	return err
}

func forgetFailure() { _, _ = systemctl("reset-failed", systemdName) } // it fails for a unit that has not
