package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

// Processes is a set of live processes, as they were at one moment.
type Processes []procInfo

type procInfo struct {
	pid, parent int
	started     uint64 // tells a process from a later one with its id
	name        string
}

// Itself is the list of p alone.
func (p *Process) Itself() Processes { return Processes{{pid: p.PID()}} }

// Descendants lists the live processes below p.
func (p *Process) Descendants() Processes {
	all, found := liveProcesses(), Processes{{pid: p.PID()}}
	for i := 0; i < len(found); i++ {
		for _, candidate := range all {
			if candidate.parent == found[i].pid {
				found = append(found, candidate)
			}
		}
	}
	return found[1:]
}

// Kill sends SIGKILL to those that still run.
func (ps Processes) Kill() { ps.Signal(syscall.SIGKILL) }

// Signal sends a signal to those that still run.
func (ps Processes) Signal(signal syscall.Signal) {
	for _, p := range ps.alive() {
		_ = syscall.Kill(p.pid, signal)
	}
}

// AwaitGone waits until none of them runs.
func (ps Processes) AwaitGone(t testing.TB) {
	t.Helper()
	defer ps.Kill()
	Eventually(t, "processes to end", func() error {
		if left := ps.alive(); len(left) > 0 {
			return fmt.Errorf("%d are left, such as %d: %.200s", len(left), left[0].pid, left[0].name)
		}
		return nil
	})
}

func (ps Processes) alive() Processes {
	return slices.DeleteFunc(slices.Clone(ps), func(p procInfo) bool {
		now, ok := readProcess(p.pid)
		return !ok || now.started != p.started
	})
}

func liveProcesses() (all Processes) {
	listed, _ := procfs.AllProcs()
	for _, process := range listed {
		if p, ok := readProcess(process.PID); ok {
			all = append(all, p)
		}
	}
	return all
}

func readProcess(pid int) (procInfo, bool) {
	process, _ := procfs.NewProc(pid) // reading it fails too
	stat, err := process.Stat()
	return procInfo{pid, stat.PPID, stat.Starttime, stat.Comm}, err == nil && stat.State != "Z"
}

// Entries lists the paths of what is directly inside the folders.
func Entries(dirs ...string) []string {
	paths := []string{}
	for _, dir := range dirs {
		matches, _ := filepath.Glob(filepath.Join(dir, "*"))
		paths = append(paths, matches...)
	}
	return paths
}

// Having picks the processes that have a text in their command line.
func (ps Processes) Having(text string) Processes {
	return slices.DeleteFunc(slices.Clone(ps), func(p procInfo) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid))
		return !strings.Contains(string(line), text)
	})
}

// With counts them.
func (ps Processes) With(text string) int { return len(ps.Having(text)) }

// PIDs lists their ids.
func (ps Processes) PIDs() (ids []int) {
	for _, p := range ps {
		ids = append(ids, p.pid)
	}
	return ids
}

// Megabytes sums their memory, with what they share divided among them.
func (ps Processes) Megabytes() (sum float64) {
	for _, p := range ps {
		process, _ := procfs.NewProc(p.pid)
		memory, _ := process.ProcSMapsRollup() // it may have ended
		sum += float64(memory.Pss) / 1e6
	}
	return sum
}
