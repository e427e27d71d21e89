package pool

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// Feature is a capability that lives in a package of its own, and takes part in placing leases. Every field is
// optional. Features are called in the order of Config.Features.
type Feature struct {
	// Connected is called before a browser's first lease, and may add to its capabilities.
	Connected func(ctx context.Context, browser *Browser) error
	// Prepare may refuse or change a request, once, before the worker queues. Its Join may be nil.
	Prepare func(request *Request) (Join, error)
	// Join is for a feature that has nothing to prepare.
	Join Join
	// Furnish is called for a lease that needs a home, before its grant and its browser's launch. It must not wait.
	Furnish func(l *Lease) error
}

// Join adds a feature to a lease before that is granted, and is called again if another browser has to be tried.
// After any feature's error the scope is disposed, so its Disposed hook is the place to clean up.
type Join func(ctx context.Context, l *Lease) error

// Request is what a lease needs of a browser.
type Request struct {
	lease.Spec
	// Launch asks for a browser other than those that are kept running.
	Launch attach.Spec
	// CanLaunch says that the broker could launch one for this request.
	CanLaunch bool
	// NeedsHome asks for a browser of the lease's own, whose profile is the default context. See home.go.
	NeedsHome bool
	// Files are the flags whose files that browser needs.
	Files []launchflags.FileFlag
	// Prefer, if set, names the browser that has something for the lease just now.
	Prefer func() (browserID string)
	// Blocked, if set, says what the lease must wait for, if anything. It is asked again after Browser.Wake.
	Blocked func() error

	preferred string
	furnished chan struct{} // closed when its home is ready for the launch
}

// Browser is a connected browser, as features see it.
type Browser struct {
	scope.Shared
	ID           string
	Backend      attach.Backend
	Capabilities lease.Capabilities

	// Staging is a launched browser's own folder for uploads and downloads.
	Staging string
	// ProxyPort is as in attach.Browser.
	ProxyPort uint16

	shared *scope.Browser
	member *member
}

// Wake has the workers tried again that a feature has made wait.
func (b *Browser) Wake() { b.member.pool.wake() }

// Launched reports whether the broker started the browser.
func (b *Browser) Launched() bool { return b.Backend == attach.BackendLaunch }

// Lease is a lease that is being placed. Features may change its Placement.
type Lease struct {
	Request
	Placement lease.Placement
	// Context is cancelled when the lease ends, with its lease.End as the cause.
	Context context.Context
	// End asks for the lease to be ended. It does not block.
	End func(lease.End)

	// Scope and Browser are set for a Join. Furnish comes before them.
	Scope   scope.Access
	Browser *Browser

	// Furnish may set these. Fill runs before the launch, and Collect after a release and the browser's orderly exit.
	Fill, Collect func(context.Context) error

	disposed []func()
}

// OnDisposed calls f when all of the lease has gone, or when it will not be placed. It is for Furnish.
func (l *Lease) OnDisposed(f func()) { l.disposed = append(l.disposed, f) }

// Notice adds a line for the worker to show once.
func (l *Lease) Notice(text string) { l.Placement.Notices = append(l.Placement.Notices, text) }

// Warn tells the worker something after the grant. It does not block.
func (l *Lease) Warn(text string) { l.Placement.Warnings.Add(text) }

// Probe gives use a blank page that no lease sees, in a throwaway context with those settings if the browser makes any.
func (b *Browser) Probe(ctx context.Context, settings cdp.Params, use scope.ProbeUser) error {
	return b.shared.Probe(ctx, b.Capabilities.Contexts, settings, use)
}
