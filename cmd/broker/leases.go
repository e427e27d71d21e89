package main

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
)

type leaseConfig struct {
	limits       sessions.Config
	drainTimeout time.Duration
}

func (c *leaseConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(intAtLeast(&c.limits.MaxLeases, "", 1), "max-leases",
		"how many leases to serve at once (default: what memory and the descriptor limit allow)")
	flags.Var(intAtLeast(&c.limits.MaxQueue, "1000", 0), "max-queue",
		"how many workers may wait for a lease, if the descriptor limit allows")
	flags.Var(durationAtLeast(&c.limits.MaxWait, "10m", 0), "max-wait", "how long a worker may wait for a lease")
	flags.Var(durationAtLeast(&c.limits.TTL, "30s", sessions.MinTTL), "lease-ttl",
		"how long a lease outlives its worker's last message")
	flags.Var(durationAtLeast(&c.limits.MaxTTL, "1h", sessions.MinTTL), "max-lease-ttl",
		"the longest TTL that a worker may ask for")
	flags.Var(durationAtLeast(&c.limits.MaxAge, "0s", 0), "max-lease-age", "end a lease at this age (0: never)")
	flags.Var(durationAtLeast(&c.drainTimeout, "5m", 0), "drain-timeout",
		"how long running leases may go on after SIGTERM or brokerctl drain")
}

// capacity is what the host can bear. The descriptors are divided so that no one use can take them all: a quarter for
// each port, half of which for waiting workers, three eighths for pages' sockets, and the rest for browsers and files.
type capacity struct {
	descriptors   int // of each process; 0 if not known
	leases, queue int
	connections   int // to each port
	pageSockets   int // connections of pages, at two descriptors each
}

func (c *leaseConfig) capacity(log *slog.Logger) capacity {
	found := newCapacity(hostinfo.ReadMemory().Limit, hostinfo.DescriptorLimit(), c.limits.MaxLeases, c.limits.MaxQueue)
	if found.queue < c.limits.MaxQueue {
		log.Info("the limit on open files shortens the queue; raise ulimit -n for more", "max_queue", found.queue)
	}
	return found
}

// newCapacity takes 0 for a limit that is not known, and for leases that the operator has not set.
func newCapacity(memory, descriptors uint64, leases, queue int) capacity {
	const plenty = 1 << 20
	usable := int(min(cmp.Or(descriptors, plenty), plenty))
	leases = cmp.Or(leases, defaultMaxLeases(memory, descriptors))
	c := capacity{leases: leases, queue: min(queue, usable/8), pageSockets: usable * 3 / 16}
	if descriptors > 0 {
		c.descriptors = usable
	}
	c.connections = max(usable/4, c.queue+2*c.leases)
	return c
}

// defaultMaxLeases is what a host can bear. A limit of 0 is unknown.
func defaultMaxLeases(memory, descriptors uint64) int {
	const (
		assumedMemory  = 4 << 30
		baseMemory     = 384 << 20 // the broker and an idle browser
		memoryPerLease = 128 << 20 // a page of a real application

		// A browser that runs out of descriptors dies with all its leases. Chrome raises its soft limit only so far.
		chromeDescriptors   = 8192
		baseDescriptors     = 256
		descriptorsPerLease = 32 // two contexts on full Chromium, and their sockets
	)
	memory = cmp.Or(memory, assumedMemory)
	descriptors = min(cmp.Or(descriptors, chromeDescriptors), chromeDescriptors)
	byMemory := (memory - min(memory, baseMemory)) / memoryPerLease
	byDescriptors := (descriptors - min(descriptors, baseDescriptors)) / descriptorsPerLease
	return int(max(1, min(byMemory, byDescriptors)))
}
