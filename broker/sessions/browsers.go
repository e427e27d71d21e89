package sessions

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools"
)

// Browsers is where leases are placed.
type Browsers interface {
	// Prepare refuses, before it queues, a request that waiting would not help.
	Prepare(spec lease.Spec) (Plan, error)
	// Room reports whether a browser can take a lease now. changed is closed when the answer may differ.
	Room() (ok bool, changed <-chan struct{})
}

// Plan is a request that the browsers can serve.
type Plan interface {
	// Blocked says what the lease must wait for besides room, if anything. It must not block. The worker keeps its
	// place in the queue, and it is asked again when Room changes.
	Blocked() error
	// Open places a lease, which may mean launching a browser. With refuse.NoBrowser the worker keeps its place
	// in the queue until Room changes. A scope that comes with an error is ended and disposed of like any other.
	//
	// The browser's side calls end when it has cause to end the lease: from any goroutine, perhaps more than once,
	// perhaps before Open returns. end must not block, and must not call the Scope.
	Open(ctx context.Context, id string, end func(lease.End)) (Scope, error)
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
