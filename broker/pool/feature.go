package pool

import (
	"context"
	"maps"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// Feature is a capability that lives in a package of its own, and takes part in placing leases. Every field is
// optional. Features are called in the order of Config.Features.
type Feature struct {
	// Connected is called before a browser's first lease, and may add to its capabilities.
	Connected func(ctx context.Context, browser *Browser) error
	// Prepare may refuse or change a request, once, before the worker queues. Its Join may be nil.
	Prepare func(request *Request) (Join, error)
	// Furnish is called for a request that needs a Home, before its grant and its browser's launch. It must not wait.
	Furnish func(home *Home) error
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
	// NeedsHome makes the default context the profile of an exclusive lease's browser.
	NeedsHome bool
	// Files are the flags whose files its Home needs.
	Files []launchflags.FileFlag
	// Prefer, if set, names the browser that has something for the lease just now.
	Prefer func() (browserID string)
	// Blocked, if set, says what the lease must wait for, if anything. It is asked again after Browser.Wake.
	Blocked func() error

	preferred string
	furnished <-chan struct{} // closed when its Home is ready for the launch
	warnings  *lease.Warnings // those of its Home
}

// Browser is a connected browser, as features see it.
type Browser struct {
	*scope.Browser
	ID           string
	Backend      attach.Backend
	Capabilities lease.Capabilities

	// Staging is a launched browser's own folder for uploads and downloads.
	Staging string
	// ProxyPort is as in attach.Browser.
	ProxyPort uint16

	member *member
}

// Wake has the workers tried again that a feature has made wait.
func (b *Browser) Wake() { b.member.pool.wake() }

// Launched reports whether the broker started the browser.
func (b *Browser) Launched() bool { return b.Backend == attach.BackendLaunch }

// Lease is a lease that is being placed. Features may change its Placement.
type Lease struct {
	Request
	Scope     *scope.Scope
	Browser   *Browser
	Placement lease.Placement
}

// Notice adds a line for the worker to show once.
func (l *Lease) Notice(text string) { l.Placement.Notices = append(l.Placement.Notices, text) }

// Warn tells the worker something after the grant. It does not block.
func (l *Lease) Warn(text string) { l.Placement.Warnings.Add(text) }

// Probe gives use a blank page that no lease sees, in a throwaway context with those settings if the browser makes any.
func (b *Browser) Probe(ctx context.Context, settings cdp.Params, use func(page cdp.Session, targetID string) error) error {
	// What is made is waited for, also when ctx ends, so that it can be closed.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	root, params := b.Root(), cdp.Params{"url": "about:blank", "background": true, "hidden": true}
	visit := func() error {
		var page struct{ TargetID string }
		err := root.Call(lasting, "Target.createTarget", params, &page)
		if envelope.IsRefusal(err) {
			delete(params, "hidden") // not every browser has such pages
			err = root.Call(lasting, "Target.createTarget", params, &page)
		}
		if err != nil {
			return err
		}
		defer func() { _ = root.Call(lasting, "Target.closeTarget", cdp.Params{"targetId": page.TargetID}, nil) }()
		return b.Visit(ctx, page.TargetID, func(session cdp.Session) error { return use(session, page.TargetID) })
	}
	if !b.Capabilities.Contexts {
		return visit()
	}
	return b.inThrowaway(lasting, settings, func(id string) error {
		params["browserContextId"] = id
		// Only this command turns on download events, and it needs a context. Borrowed leases have none to use.
		b.DenyDownloads(id)
		return visit()
	})
}

// checkContexts tries to make one, since Electron, and a Chrome whose policy forbids incognito, do not say in any other way that
// they cannot. The verdict lasts as long as the connection, so one refusal is not enough.
func (b *Browser) checkContexts(ctx context.Context) error {
	for range 2 {
		if err := b.inThrowaway(ctx, nil, func(string) error { return nil }); !envelope.IsRefusal(err) {
			return err
		}
	}
	b.Capabilities.Contexts = false
	return nil
}

func (b *Browser) inThrowaway(ctx context.Context, settings cdp.Params, use func(contextID string) error) error {
	var made struct{ BrowserContextID string }
	params := cdp.Params{"disposeOnDetach": true}
	maps.Copy(params, settings)
	if err := b.Root().Call(ctx, "Target.createBrowserContext", params, &made); err != nil {
		return err
	}
	defer b.DisposeThrowaway(ctx, made.BrowserContextID)
	return use(made.BrowserContextID)
}
