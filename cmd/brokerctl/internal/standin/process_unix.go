//go:build unix

package standin

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	hasPipes = true
	// command is the first argument by which the script has this program play the stand-in.
	command = "--stand-in"
	// The descriptors of --remote-debugging-pipe.
	commandsFD, repliesFD = 3, 4
)

// onPath are the names beside chrome under which clients search PATH.
var onPath = []string{"headless_shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable"}

// writeExecutable makes a script that knows its socket, since clients may resolve links and replace the environment.
func writeExecutable(bin, socket string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(bin, "chrome")
	script := fmt.Sprintf("#!/bin/sh\nexec %s %s %s \"$@\"\n", quote(program), command, quote(socket))
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		return "", err
	}
	if err := unix.Access(path, unix.X_OK); err != nil {
		return "", fmt.Errorf("programs cannot be run from %s: %w", bin, err)
	}
	for _, name := range onPath {
		if err := os.Symlink("chrome", filepath.Join(bin, name)); err != nil {
			return "", err
		}
	}
	return path, nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func invocation() (socket string, args []string, ok bool) {
	if len(os.Args) < 3 || os.Args[1] != command {
		return "", nil, false
	}
	return os.Args[2], os.Args[3:], true
}

// sendPipes lets the host serve the client without a further hop. The stand-in keeps its copies open, so that the
// client sees them close only after it has been told why.
func sendPipes(conn *net.UnixConn, wanted bool) error {
	var rights []byte
	if wanted {
		if !inherited(commandsFD) || !inherited(repliesFD) {
			return errors.New("Remote debugging pipe file descriptors are not open: it needs 3 and 4") //nolint:staticcheck // Chrome's words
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
