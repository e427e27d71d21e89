//go:build unix

package standin

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// command is the first argument by which the script has this program play the stand-in.
	command = "--stand-in"
	// The descriptors of --remote-debugging-pipe.
	commandsFD, repliesFD = 3, 4
)

// onPath are the other names under which clients search PATH.
var onPath = map[string][]string{
	chromeName: {"chromium", "chromium-browser", "google-chrome", "google-chrome-stable"},
	shellName:  {"chrome-headless-shell", "chromium-headless-shell"},
	edgeName:   {"microsoft-edge", "microsoft-edge-stable"},
}

// writeExecutable makes a script that knows its socket, since clients may resolve links and replace the environment.
func writeExecutable(bin, name, socket string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(bin, name)
	script := fmt.Sprintf("#!/bin/sh\nexec %s %s %s %s \"$@\"\n", quote(program), command, quote(socket), name)
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		return "", err
	}
	if err := unix.Access(path, unix.X_OK); err != nil {
		return "", fmt.Errorf("programs cannot be run from %s: %w", bin, err)
	}
	for _, alias := range onPath[name] {
		if err := os.Symlink(name, filepath.Join(bin, alias)); err != nil {
			return "", err
		}
	}
	return path, nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func invocation() (socket, name string, args []string, ok bool) {
	if len(os.Args) < 4 || os.Args[1] != command {
		return "", "", nil, false
	}
	return os.Args[2], os.Args[3], os.Args[4:], true
}

// become keeps the process and its descriptors, so the client has launched that browser.
func become(browser string, args []string) (code int, err error) {
	for _, fd := range []int{commandsFD, repliesFD} {
		_ = syscall.SetNonblock(fd, false) // the host has changed that on its copies, if there are pipes
	}
	return 0, syscall.Exec(browser, append([]string{browser}, args...), os.Environ())
}

// sendPipes lets the host serve the client without a further hop. The stand-in keeps its copies open, so that the
// client sees them close only after it has been told why.
func sendPipes(conn *net.UnixConn, a arguments) error {
	var rights []byte
	if a.pipe {
		if !inherited(commandsFD) || !inherited(repliesFD) {
			return errNoPipes
		}
		rights = unix.UnixRights(commandsFD, repliesFD)
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

// inherited is false for the descriptors that Go opens.
func inherited(fd uintptr) bool {
	flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

func receivePipes(conn *net.UnixConn) ([]*os.File, error) {
	rights := make([]byte, unix.CmsgSpace(2*4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:n])
	if len(messages) == 0 {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	var pipes []*os.File
	for _, fd := range fds {
		err = errors.Join(err, unix.SetNonblock(fd, true)) // so that closing interrupts a read
		pipes = append(pipes, os.NewFile(uintptr(fd), "pipe"))
	}
	return pipes, err
}
