package main

import (
	"cmp"
	"log/slog"

	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
)

// capacity is what the host can bear. The descriptors are divided so that no one use can take them all: a quarter for
// each port, half of which for waiting workers, three eighths for pages' connections, and the rest for browsers and files.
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
	c := capacity{leases: cmp.Or(leases, defaultMaxLeases(memory, descriptors)), queue: min(queue, usable/8), pageSockets: usable * 3 / 16}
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
