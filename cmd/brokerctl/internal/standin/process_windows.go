package standin

import (
	"errors"
	"net"
	"os"
	"path/filepath"
)

const (
	hasPipes       = false
	executableName = "chrome.exe"
)

// writeExecutable puts this program there under Chrome's name, since clients start no scripts on Windows.
func writeExecutable(bin, _ string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(program) // a link could not be removed while the program runs
	if err != nil {
		return "", err
	}
	path := filepath.Join(bin, executableName)
	return path, os.WriteFile(path, content, 0o700)
}

func invocation() (socket string, args []string, ok bool) {
	program, _ := os.Executable()
	return filepath.Join(program, "..", "..", socketName), os.Args[1:], filepath.Base(program) == executableName
}

func sendPipes(_ *net.UnixConn, wanted bool) error {
	if wanted {
		return errors.New("on Windows the stand-in has no --remote-debugging-pipe: " +
			"use --remote-debugging-port, or connect to $BROKER_CDP_URL")
	}
	return nil
}

func receivePipes(*net.UnixConn) ([]*os.File, error) { return nil, nil }
