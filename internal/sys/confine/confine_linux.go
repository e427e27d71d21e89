package confine

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Supported says why this system cannot confine a command, or is nil.
func Supported() error {
	if _, err := llsyscall.LandlockGetABIVersion(); err != nil {
		return fmt.Errorf("the kernel offers no Landlock (%w): it takes Linux 5.13 with that security module on", err)
	}
	return nil
}

// since has the version of Landlock that has brought each guard.
var since = map[Guard]int{Files: 1, TCP: 4, Signals: 6, AbstractSockets: 6, UnixSockets: 9}

// Guards lists those that this system has.
func Guards() []Guard {
	version, _ := llsyscall.LandlockGetABIVersion() // without Landlock it is below 1
	return slices.DeleteFunc(slices.Clone(AllGuards), func(g Guard) bool { return version < since[g] })
}

func (p Policy) exec(command []string) error {
	if err := p.Restrict(); err != nil {
		return err
	}
	return syscall.Exec(command[0], command, os.Environ())
}

// Restrict confines this process for good. Only the calling goroutine may then start programs.
func (p Policy) Restrict() error {
	version, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return err
	}
	var rules []landlock.Rule
	read, write := p.Allowed()
	for i, path := range append(read, write...) {
		if info, err := os.Stat(path); err == nil {
			rules = append(rules, p.rule(path, info.IsDir(), i >= len(read), version).IgnoreIfMissing())
		}
	}
	// The control of devices is left out, since graphics drivers need them.
	config := landlock.Config{
		HandledAccessFS: landlock.V3.HandledAccessFS,
		Scoped:          llsyscall.ScopeSignal | llsyscall.ScopeAbstractUnixSocket,
	}
	if version >= since[UnixSockets] {
		config.HandledAccessFS |= llsyscall.AccessFSResolveUnix
		rules = append(rules, landlock.PathAccess(llsyscall.AccessFSResolveUnix, p.Sockets...).IgnoreIfMissing())
	}
	for _, port := range p.Ports {
		config.HandledAccessNet = llsyscall.AccessNetConnectTCP
		rules = append(rules, landlock.ConnectTCP(port))
	}
	if err := config.BestEffort().Restrict(rules...); err != nil {
		return err
	}
	runtime.LockOSThread() // capabilities are a thread's
	return dropCapabilities()
}

// dropCapabilities gives up those with which root would read past Landlock, as in another process's memory. With
// Landlock's no_new_privs, no later program gets them back.
func dropCapabilities() error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	held := sets
	for _, c := range []int{
		unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE, unix.CAP_SYS_RAWIO, unix.CAP_SYS_MODULE, unix.CAP_PERFMON, unix.CAP_BPF,
	} {
		set, bit := &sets[c/32], uint32(1)<<(c%32)
		set.Effective, set.Permitted, set.Inheritable = set.Effective&^bit, set.Permitted&^bit, set.Inheritable&^bit
	}
	if sets == held {
		return nil
	}
	return unix.Capset(&header, &sets[0])
}

func (p Policy) rule(path string, isDir, writable bool, version int) landlock.FSRule {
	switch {
	case !isDir && !writable:
		return landlock.ROFiles(path)
	case !isDir:
		return landlock.RWFiles(path)
	case !writable:
		return landlock.RODirs(path)
	case p.NoLinks && version >= 2:
		const special = llsyscall.AccessFSMakeSym | llsyscall.AccessFSMakeChar | llsyscall.AccessFSMakeBlock
		return landlock.PathAccess(landlock.V3.HandledAccessFS&^special, path)
	case p.NoLinks:
		return landlock.PathAccess(landlock.V1.HandledAccessFS&^llsyscall.AccessFSMakeSym, path)
	case version < 2: // it cannot allow moves between folders, and the library would then confine nothing
		return landlock.RWDirs(path)
	}
	return landlock.RWDirs(path).WithRefer()
}
