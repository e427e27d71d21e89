package sessions

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools"
)

// Browsers is where leases are placed.
type Browsers interface {
	// Check refuses, before it queues, a request that waiting would not help.
	Check(spec lease.Spec) error
	// Room reports whether a browser can take a lease now. changed is closed when the answer may differ.
	Room() (ok bool, changed <-chan struct{})
	// Open places a lease, which may mean launching a browser. With lease.ErrNoBrowser the worker keeps its place
	// in the queue until Room changes. A scope that comes with an error is ended and disposed of like any other.
	//
	// The browser's side calls end when it has cause to end the lease: from any goroutine, perhaps more than once,
	// perhaps before Open returns. end must not block, and must not call the Scope.
	Open(ctx context.Context, spec lease.Spec, end func(lease.End)) (Scope, error)
}

// Scope is the browser as one lease sees it.
type Scope interface {
	Placement() lease.Placement
	Usage() lease.Usage
	// Connect opens one more client connection.
	Connect(ctx context.Context) (devtools.Conn, error)
	// End stops the lease's connections at once: each delivers what it has queued, then returns end.
	// It does not block.
	End(end lease.End)
	// Settle follows End, and returns within seconds what the worker should be warned of, if anything.
	Settle(ctx context.Context) (warning string)
	// Dispose follows End and removes all that the lease made. nil confirms it; after an error, call it again.
	Dispose(ctx context.Context) error
}
