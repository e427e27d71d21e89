package jail

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
)

// The keeper is this program, started in new namespaces. It sets them up, confines itself, runs the command, and makes
// sockets for its parent. It is the first process there, so the kernel ends all others with it.
const (
	keeperName = "broker-jail"
	parentFD   = 3

	ownNetwork   = unix.CLONE_NEWUSER | unix.CLONE_NEWNET
	ownProcesses = unix.CLONE_NEWPID | unix.CLONE_NEWNS
)

// namespaces are those that work here. A container may allow none, or keep /proc from being mounted again.
var namespaces = sync.OnceValue(func() uintptr {
	for _, flags := range []uintptr{ownNetwork | ownProcesses, ownNetwork} {
		probe := exec.Command("/proc/self/exe")
		probe.Args, probe.SysProcAttr = []string{keeperName}, attributes(flags)
		if probe.Run() == nil {
			return flags
		}
	}
	return 0
})

func attributes(flags uintptr) *syscall.SysProcAttr {
	user, group := os.Geteuid(), os.Getegid()
	return &syscall.SysProcAttr{
		Cloneflags:  flags,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: user, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN},
	}
}

func isolate(cmd *exec.Cmd, policy confine.Policy, flags uintptr) (*socketSource, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "parent")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, errors.Join(err, theirs.Close())
	}
	policy.Ports = nil              // every port that it can reach is its own
	text, _ := json.Marshal(policy) // strings cannot fail
	cmd.Args = append([]string{keeperName, string(text), cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.ExtraFiles, cmd.SysProcAttr = "/proc/self/exe", []*os.File{theirs}, attributes(flags)
	return &socketSource{keeper: conn.(*net.UnixConn)}, nil
}

// Main returns only if this process is no keeper.
func Main() {
	if os.Args[0] != keeperName {
		return
	}
	err := setUp()
	if err == nil && len(os.Args) > 2 {
		err = keep(os.Args[1], os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func setUp() error {
	if os.Getpid() == 1 {
		if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
			return fmt.Errorf("mounting /proc: %w", err)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, _ := unix.NewIfreq("lo") // the name is short enough
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func keep(policyText string, command []string) error {
	var policy confine.Policy
	if err := json.Unmarshal([]byte(policyText), &policy); err != nil {
		return err
	}
	if err := policy.Restrict(); err != nil {
		return fmt.Errorf("cannot run it confined: %w", err)
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	unix.CloseOnExec(parentFD)
	child, err := syscall.ForkExec(command[0], command, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", command[0], err)
	}
	go giveSockets()
	for {
		var status unix.WaitStatus
		ended, err := unix.Wait4(-1, &status, 0, nil) // orphans too
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return err
		case ended == child && status.Signaled():
			return fmt.Errorf("it got the signal %q", status.Signal())
		case ended == child:
			os.Exit(status.ExitStatus())
		}
	}
}

// giveSockets ends the process when the parent has gone.
func giveSockets() {
	for parent := os.NewFile(parentFD, "parent"); ; {
		if _, err := parent.Read(make([]byte, 1)); err != nil {
			os.Exit(1)
		}
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			_, _ = parent.Write([]byte{0}) // with no socket
			continue
		}
		_ = unix.Sendmsg(parentFD, []byte{0}, unix.UnixRights(socket), nil, 0) // the next read fails too
		_ = unix.Close(socket)
	}
}
