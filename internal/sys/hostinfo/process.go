package hostinfo

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Process is one process, as /proc shows it.
type Process struct {
	ID       int
	Renderer bool
	CPU      time.Duration // its own
	Reaped   time.Duration // the CPU of its children that have ended
}

// Census lists the processes of browsers. It finds none on a system without /proc. The zero value is ready for use,
// by one goroutine.
type Census struct {
	seen map[int]resident
	size int
}

// Size is how many processes the last call of Of found.
func (c *Census) Size() int { return c.size }

// resident is what does not change about a process.
type resident struct {
	group    int
	renderer bool
}

// tick is the unit of the times in /proc, whatever the kernel's own.
const tick = 10 * time.Millisecond

// Of returns the processes of some process groups, by group.
func (c *Census) Of(groups ...int) map[int][]Process {
	found, seen := map[int][]Process{}, map[int]resident{}
	for _, pid := range numbersIn("/proc") {
		known, wasSeen := c.seen[pid]
		if wasSeen && !slices.Contains(groups, known.group) && !slices.Contains(groups, pid) {
			seen[pid] = known
			continue
		}
		// These count from the state. See proc_pid_stat(5).
		const group, user, system, childrensUser, childrensSystem = 2, 11, 12, 13, 14
		stat := statOf(procPath(pid, "stat"))
		if len(stat) <= childrensSystem {
			continue
		}
		known.group = int(number(stat[group]))
		if slices.Contains(groups, known.group) {
			// A child of the zygote changes its command line only after a moment.
			known.renderer = known.renderer || bytes.Contains(readProc(procPath(pid, "cmdline")), []byte("--type=renderer"))
			found[known.group] = append(found[known.group], Process{
				ID: pid, Renderer: known.renderer,
				CPU:    time.Duration(number(stat[user])+number(stat[system])) * tick,
				Reaped: time.Duration(number(stat[childrensUser])+number(stat[childrensSystem])) * tick,
			})
		}
		seen[pid] = known
	}
	c.seen, c.size = seen, 0
	for _, processes := range found {
		c.size += len(processes)
	}
	return found
}

// Memory is the process's private resident memory in bytes.
func (p Process) Memory() int64 {
	var size, resident, shared int64
	_, _ = fmt.Sscan(string(readProc(procPath(p.ID, "statm"))), &size, &resident, &shared) // one that has gone has none
	return (resident - shared) * int64(os.Getpagesize())
}

// Runnable counts the process's threads that are on a core now, or wait for one.
func (p Process) Runnable() (threads int) {
	for _, thread := range numbersIn(procPath(p.ID, "task")) {
		if stat := statOf(procPath(p.ID, "task/"+strconv.Itoa(thread)+"/stat")); len(stat) > 0 && stat[0] == "R" {
			threads++
		}
	}
	return threads
}

// Code lists the program and the libraries that the process runs.
func (p Process) Code() (paths []string) {
	for line := range strings.Lines(string(readProc(procPath(p.ID, "maps")))) {
		if at := strings.IndexByte(line, '/'); at >= 0 && strings.Contains(line[:at], " r-x") {
			paths = append(paths, strings.TrimSpace(line[at:]))
		}
	}
	return paths
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readProc returns nothing for a process that has gone.
func readProc(path string) []byte {
	data, _ := os.ReadFile(path)
	return data
}

// statOf returns the fields after the name, which may have spaces.
func statOf(path string) []string {
	stat := readProc(path)
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

func numbersIn(dir string) (numbers []int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
