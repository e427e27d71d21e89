package sessions

import (
	"time"
)

// Grant is a lease here, or the news that another replica has granted one.
type Grant struct {
	Lease     *Lease
	Elsewhere bool
}

// Elsewhere takes one request to the other replicas of a fleet. It is called on Acquire's goroutine.
type Elsewhere interface {
	// Try is called when the worker would have to wait, and then now and again while it keeps its place, with how many
	// of its tenant are before it. It reports whether another replica has granted the lease.
	Try(ahead int) bool
	// Instead is called when this replica will not keep the worker, who may wait for so much longer. It returns nil if
	// another has granted the lease, and otherwise what to tell the worker.
	Instead(refusal error, wait time.Duration) error
}
