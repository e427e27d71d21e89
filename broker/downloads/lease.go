package downloads

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// deliveryGrace is how long a download may go on to the worker after a release. A local browser would have saved it by
// then, and a client that hears no events cannot know that this one has not.
const deliveryGrace = 10 * time.Second

// Scope is what downloads need of their lease.
type Scope struct {
	Context  context.Context // ends with a lease.End
	Folder   string          // on the worker, for Chrome's default behaviour; may be empty
	Borrowed bool
	// Spawn runs a task that the lease's disposal waits for, unless the lease has ended.
	Spawn func(task func()) bool
	// FindFrame returns the context in which the lease has a frame, if any.
	FindFrame func(ctx context.Context, frameID string) (contextID string)
}

// Lease is one lease's downloads.
type Lease struct {
	// Store is set before the lease is granted. Without one, downloads are denied.
	Store Store

	router    *Router
	scope     Scope
	settings  map[string]Setting // of each of its own contexts
	borrowed  Setting            // for its tabs in the owner's context
	listeners map[Listener]struct{}
	own       map[string]*download
}

// Open adds a lease. Close must follow.
func (r *Router) Open(scope Scope) *Lease {
	l := &Lease{router: r, scope: scope}
	l.settings, l.listeners, l.own = map[string]Setting{}, map[Listener]struct{}{}, map[string]*download{}
	r.leases[l] = struct{}{}
	return l
}

// Close forgets the lease.
func (l *Lease) Close() {
	l.forget("")
	delete(l.router.leases, l)
}

// Listen turns a browser session's events on or off.
func (l *Lease) Listen(to Listener, on bool) {
	if on {
		l.listeners[to] = struct{}{}
	} else {
		delete(l.listeners, to)
	}
}

// AddContext gives a context that is new to the lease the default behaviour. Until then it denies downloads.
func (l *Lease) AddContext(ctx context.Context, contextID string) error {
	l.router.lock.Lock()
	l.settings[contextID] = Setting{}
	l.router.lock.Unlock()
	if l.scope.Folder == "" {
		return nil
	}
	return l.Set(ctx, contextID, Setting{})
}

// Set changes the behaviour of one of the lease's own contexts.
func (l *Lease) Set(ctx context.Context, contextID string, setting Setting) error {
	setting = l.effective(setting)
	params := denial(contextID)
	if setting.Saves() && l.Store != nil {
		if folder := l.Store.Folder(contextID); folder != "" {
			params["behavior"], params["downloadPath"] = "allowAndName", folder
		}
	}
	return l.router.root.Exchange(ctx, "Browser.setDownloadBehavior", params, func(reply envelope.Message) error {
		if _, own := l.settings[contextID]; own && reply.Error == nil {
			l.settings[contextID] = setting
		}
		return reply.Decode(nil)
	})
}

// SetBorrowed is Set for the owner's context, whose own behaviour stays as it is.
func (l *Lease) SetBorrowed(setting Setting) { l.borrowed = setting }

// effective puts the lease's own folder in place of Chrome's default behaviour.
func (l *Lease) effective(setting Setting) Setting {
	if l.scope.Folder != "" && !setting.Saves() && setting.Behavior != "deny" {
		return Setting{"allow", l.scope.Folder}
	}
	return setting
}

// Abort stops the delivery of a download that a client cancels, to whom it is still in progress. It returns the
// download, or false for one that is not the lease's.
func (l *Lease) Abort(guid string) (Download, bool) {
	d := l.own[guid]
	if d == nil {
		return Download{}, false
	}
	if d.delivery != nil {
		d.delivery.abort()
	}
	return d.Download, true
}

// Leave cancels what is under way in a context that outlives the lease, and denies further downloads there.
func (l *Lease) Leave(contextID string) {
	for _, d := range l.own {
		if d.in(contextID) && !d.ended {
			d.cancel()
		}
	}
	l.router.Deny(contextID)
}

// DropContext follows the disposal of a context that a client has closed.
func (l *Lease) DropContext(ctx context.Context, contextID string) error {
	if err := l.AwaitDeliveries(ctx, contextID); err != nil {
		return err
	}
	l.router.lock.Lock()
	l.forget(contextID)
	l.router.lock.Unlock()
	if l.Store != nil {
		l.Store.DropFolder(contextID)
	}
	return nil
}

func (l *Lease) forget(contextID string) {
	delete(l.settings, contextID)
	for guid, d := range l.own {
		if d.in(contextID) {
			delete(l.own, guid)
			delete(l.router.all, guid)
		}
	}
}

// delivery is a download's way to the worker, after the browser has done with it.
type delivery struct {
	abort context.CancelFunc
	done  chan struct{}
}

// Delivering reports whether a download is on its way to the worker.
func (l *Lease) Delivering() bool { return l.anyDelivery("") != nil }

func (l *Lease) anyDelivery(contextID string) *delivery {
	for _, d := range l.own {
		if d.delivery != nil && d.in(contextID) {
			return d.delivery
		}
	}
	return nil
}

// AwaitDeliveries waits for those of a context, or with an empty id for all.
func (l *Lease) AwaitDeliveries(ctx context.Context, contextID string) error {
	for {
		l.router.lock.Lock()
		next := l.anyDelivery(contextID)
		l.router.lock.Unlock()
		if next == nil {
			return nil
		}
		if !wait.On(ctx, next.done) {
			return context.Cause(ctx)
		}
	}
}

// deliver holds a download's last events back until the Store has finished it.
func (l *Lease) deliver(d *download) {
	d.ended = true
	if l.Store == nil {
		l.router.release(d)
		return
	}
	ctx, abort := context.WithCancel(context.Background())
	ended, way := d.Download, &delivery{abort, make(chan struct{})}
	d.holding = true
	started := l.scope.Spawn(func() {
		defer abort()
		defer context.AfterFunc(l.scope.Context, func() { time.AfterFunc(l.grace(), abort) })()
		path, err := "", errors.ErrUnsupported // in case of a panic
		defer func() {
			l.router.lock.Lock()
			defer l.router.lock.Unlock()
			defer close(way.done)
			d.delivery, d.saved, d.Completed = nil, path, d.Completed && err == nil
			l.router.release(d)
		}()
		path, err = l.Store.Finish(ctx, ended)
	})
	if !started {
		abort()
		return
	}
	d.delivery = way
}

func (l *Lease) grace() time.Duration {
	if end, _ := errors.AsType[lease.End](context.Cause(l.scope.Context)); end.Reason == lease.Released {
		return deliveryGrace
	}
	return 0
}

// Began reports whether a context has had a download. The caller holds the lock.
func (l *Lease) Began(contextID string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(l.own)), func(d *download) bool { return d.in(contextID) })
}
