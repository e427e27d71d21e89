package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// A process may just have ended, and then counts as nothing.

// tree lists a process and all below it, without the first skip generations.
func tree(root, skip int) (pids []int) {
	children := map[int][]int{}
	all, _ := procfs.AllProcs()
	for _, process := range all {
		stat, _ := process.Stat()
		children[stat.PPID] = append(children[stat.PPID], process.PID)
	}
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

func sum(pids []int, of func(procfs.Proc) float64) (total float64) {
	for _, pid := range pids {
		if process, err := procfs.NewProc(pid); err == nil {
			total += of(process)
		}
	}
	return total
}

// cpuSeconds counts children that have ended too, since most of a browser's time is spent in those.
func cpuSeconds(pids []int) float64 {
	return sum(pids, func(process procfs.Proc) float64 {
		stat, _ := process.Stat()
		return stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/100
	})
}

// ownCPUSeconds is exact, for one process whose threads do not end.
func ownCPUSeconds(pid int) (seconds float64) {
	threads, _ := procfs.AllThreads(pid)
	for _, thread := range threads {
		stat, _ := thread.Schedstat()
		seconds += float64(stat.RunningNanoseconds) / 1e9
	}
	return seconds
}

// megabytes divides what processes share among them.
func megabytes(pids ...int) float64 {
	return sum(pids, func(process procfs.Proc) float64 {
		memory, _ := process.ProcSMapsRollup()
		return float64(memory.Pss) / 1e6
	})
}

var processType = regexp.MustCompile(`--type=(\S+)`)

// memoryByKind tells how much each of Chrome's types of process holds, and each other program.
func memoryByKind(pids []int) string {
	kinds := map[string][]int{}
	for _, pid := range pids {
		process, _ := procfs.NewProc(pid)
		kind, _ := process.Comm()
		words, _ := process.CmdLine()
		if named := processType.FindStringSubmatch(strings.Join(words, " ")); named != nil {
			kind = named[1]
		}
		kinds[kind] = append(kinds[kind], pid)
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		parts = append(parts, fmt.Sprintf("%.0f MB in %d %s", megabytes(kinds[kind]...), len(kinds[kind]), kind))
	}
	return strings.Join(parts, ", ")
}
