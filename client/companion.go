package client

import (
	"context"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Companion is a feature that works on the worker's side for as long as a lease lives. One value may serve many
// leases at once.
type Companion interface {
	// Ask adds what the companion needs to the request for a lease.
	Ask(*v1.LeaseOptions)
	// Start is called with the grant, and Acquire waits for it; ctx is Acquire's. An error releases the lease.
	// A companion that the grant has no use for returns nil, nil.
	Start(ctx context.Context, lease *Lease) (Attendant, error)
}

// Attendant is a Companion at work for one lease. Lease.KeepStream gives it a stream that is reopened after a cut.
type Attendant interface {
	// Observe sees each command of each connection before it leaves. It is on the hot path, is called
	// concurrently, and must neither change nor keep command.
	Observe(command []byte)
	// Stop is called when the lease has ended, and returns when the attendant has cleaned up.
	Stop()
}
