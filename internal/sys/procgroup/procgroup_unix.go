//go:build unix

package procgroup

import (
	"cmp"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
)

// watchdog waits for the end of its input, which comes when this process dies. A parent-death signal would not do: it
// misses the children of a wrapper script, and macOS has none.
const watchdog = `trap '' HUP INT TERM; read -r _; kill -KILL "-$1"; shift; ` +
	`rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }`

// shareDescriptorLimit lets children have the limit to which Go raised this process. Go gives them the original low
// one until the program sets a limit itself.
var shareDescriptorLimit = sync.OnceFunc(func() {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	}
})

func startLeader(cmd *exec.Cmd) error {
	shareDescriptorLimit()
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid = true
	return cmd.Start()
}

func startWatchdog(group int, litter []string) (dismiss func(), err error) {
	args := append([]string{"-c", watchdog, "watchdog", strconv.Itoa(group)}, litter...)
	cmd := exec.Command("/bin/sh", args...)
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	if _, err := cmd.StdinPipe(); err != nil { // cmd keeps it open until Wait.
		return nil, err
	}
	// In a group of its own, it is spared a signal to this process's group or to the command's.
	if err := startLeader(cmd); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

func killGroup(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }
