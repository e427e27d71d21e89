package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ticks is the unit of CPU time in /proc, in seconds.
const ticks = 0.01

func procFile(pid int, name string) string {
	data, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name)) // a process may just have ended
	return string(data)
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

// statFields returns the fields of a process's stat that follow its name.
func statFields(pid int) []string {
	stat := procFile(pid, "stat")
	return strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
}

// family maps each process to its children.
func family() map[int][]int {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]int{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if fields := statFields(pid); len(fields) > 1 {
				parent := int(number(fields[1]))
				children[parent] = append(children[parent], pid)
			}
		}
	}
	return children
}

// tree lists a process and all below it, without the first skip generations.
func tree(root, skip int) (pids []int) {
	children := family()
	for generation := []int{root}; len(generation) > 0; skip-- {
		var next []int
		for _, pid := range generation {
			next = append(next, children[pid]...)
		}
		if skip <= 0 {
			pids = append(pids, generation...)
		}
		generation = next
	}
	return pids
}

// cpuSeconds counts children that have ended too, since most of a browser's time is spent in those.
func cpuSeconds(pids []int) (seconds float64) {
	for _, pid := range pids {
		if fields := statFields(pid); len(fields) > 14 {
			seconds += (number(fields[11]) + number(fields[12]) + number(fields[13]) + number(fields[14])) * ticks
		}
	}
	return seconds
}

// ownCPUSeconds is exact, for one process whose threads do not end.
func ownCPUSeconds(pid int) (seconds float64) {
	threads, _ := os.ReadDir(filepath.Join("/proc", strconv.Itoa(pid), "task"))
	for _, thread := range threads {
		nanoseconds, _, _ := strings.Cut(procFile(pid, "task/"+thread.Name()+"/schedstat"), " ")
		seconds += number(nanoseconds) / 1e9
	}
	return seconds
}

// megabytes sums a line of smaps_rollup, such as Pss.
func megabytes(kind string, pids []int) (sum float64) {
	for _, pid := range pids {
		if _, rest, ok := strings.Cut(procFile(pid, "smaps_rollup"), "\n"+kind+":"); ok {
			sum += number(strings.Fields(rest)[0]) * 1024 / 1e6
		}
	}
	return sum
}
