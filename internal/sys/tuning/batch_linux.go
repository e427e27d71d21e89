package tuning

import (
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ForThroughput gives this process, and all that it starts, the scheduling policy for batch work. A thread that sends a
// message then finishes its work before the receiver takes its core, which saves a browser a seventh of its CPU on a
// busy host. Shares of the CPU stay as they are, and so does a policy that the operator has chosen. It is only an
// optimisation, so errors do not count.
func ForThroughput() {
	// The policy is each thread's own, and one that still lacks it may start another meanwhile.
	for range 2 {
		threads, _ := procfs.AllThreads(unix.Getpid())
		for _, thread := range threads {
			attributes, err := unix.SchedGetAttr(thread.PID, 0)
			if err != nil || attributes.Policy != unix.SCHED_NORMAL {
				continue
			}
			attributes.Policy, attributes.Runtime = unix.SCHED_BATCH, 0
			_ = unix.SchedSetAttr(thread.PID, attributes, 0)
		}
	}
}
