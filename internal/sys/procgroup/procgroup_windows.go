package procgroup

import (
	"errors"
	"os/exec"
)

func startLeader(*exec.Cmd) error { return errors.ErrUnsupported }

func startWatchdog(int, []string) (func(), error) { return nil, errors.ErrUnsupported }

func killGroup(int) {}
