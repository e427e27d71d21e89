package attach

import (
	"os"
	"path/filepath"
	"runtime"
)

// machine is what decides where browsers and their profiles are kept.
type machine struct {
	os     string
	home   string
	getenv func(string) string
}

func thisMachine() machine {
	home, _ := os.UserHomeDir()
	return machine{runtime.GOOS, home, os.Getenv}
}

// folder is the value of a variable, or else its usual value under the home folder.
func (m machine) folder(variable, underHome string) string {
	if value := m.getenv(variable); filepath.IsAbs(value) {
		return value
	}
	return m.inHome(underHome)
}

// inHome never gives a relative path, which would make the working folder a place to look for programs.
func (m machine) inHome(path string) string {
	if m.home == "" {
		return filepath.Join("/", path)
	}
	return filepath.Join(m.home, path)
}
