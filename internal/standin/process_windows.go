package standin

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// writeExecutable puts this program there under a browser's name, since clients start no scripts on Windows.
func writeExecutable(bin, name, _ string) (string, error) {
	path := filepath.Join(bin, name+".exe")
	if os.Link(filepath.Join(bin, chromeName+".exe"), path) == nil {
		return path, nil
	}
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(program) // a link to that could not be removed while it runs
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, content, 0o700)
}

func invocation() (socket, name string, args []string, ok bool) {
	program, _ := os.Executable()
	name = strings.TrimSuffix(filepath.Base(program), ".exe")
	ok = slices.Contains(browserNames, name) || slices.Contains(driverNames, name)
	return filepath.Join(program, "..", "..", socketName), name, os.Args[1:], ok
}

// pipeHandles is what a stand-in sends first. The host copies the handles from its process.
type pipeHandles struct{ Process, Commands, Replies uint64 }

func ownPipes(a arguments) (p pipeHandles, err error) {
	if !a.pipe {
		return p, nil
	}
	p.Process = uint64(os.Getpid())
	if a.handles != "" {
		_, err = fmt.Sscanf(a.handles, "%d,%d", &p.Commands, &p.Replies)
		return p, err
	}
	// Node.js passes descriptors as the C runtime does, which reads them when it is loaded.
	handleOf := windows.NewLazySystemDLL("msvcrt.dll").NewProc("_get_osfhandle")
	commands, _, _ := handleOf.Call(3)
	replies, _, _ := handleOf.Call(4)
	if int(commands) < 0 || int(replies) < 0 {
		return p, errNoPipes
	}
	p.Commands, p.Replies = uint64(commands), uint64(replies)
	return p, nil
}

func sendPipes(conn *net.UnixConn, a arguments) error {
	p, err := ownPipes(a)
	if err != nil {
		return err
	}
	return binary.Write(conn, binary.LittleEndian, p)
}

func receivePipes(conn *net.UnixConn) (pipes []*os.File, err error) {
	var p pipeHandles
	if err := binary.Read(conn, binary.LittleEndian, &p); err != nil || p.Process == 0 {
		return nil, err
	}
	standIn, err := windows.OpenProcess(windows.PROCESS_DUP_HANDLE, false, uint32(p.Process))
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(standIn)
	for _, theirs := range []uint64{p.Commands, p.Replies} {
		var ours windows.Handle
		self := windows.CurrentProcess()
		err := windows.DuplicateHandle(standIn, windows.Handle(theirs), self, &ours, 0, false, windows.DUPLICATE_SAME_ACCESS)
		if err != nil {
			return pipes, err
		}
		pipes = append(pipes, os.NewFile(uintptr(ours), "pipe"))
	}
	return pipes, nil
}

// become runs the browser as a child, with the client's pipes.
func become(browser string, args []string) (code int, err error) {
	p, err := ownPipes(parseArguments(args))
	if err != nil {
		return 0, err
	}
	child := exec.Command(browser, args...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	if p.Process != 0 {
		child.Args = append(child.Args, fmt.Sprintf("--remote-debugging-io-pipes=%d,%d", p.Commands, p.Replies))
		pipes := []syscall.Handle{syscall.Handle(p.Commands), syscall.Handle(p.Replies)}
		child.SysProcAttr = &syscall.SysProcAttr{AdditionalInheritedHandles: pipes}
	}
	if err := child.Run(); child.ProcessState == nil {
		return 0, err
	}
	return child.ProcessState.ExitCode(), nil
}
