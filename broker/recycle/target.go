package recycle

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/ownership"
)

// Target is a page, tab, frame or worker in a Context. Its exported methods may be called on nil, which stands for a
// target in a context that the broker did not make.
type Target struct {
	context  *Context
	info     ownership.Info // only its id is kept up to date
	tab      *Target        // of a page, if the browser tells of tabs
	plain    bool           // it was opened blank, with nothing else asked for, so it can be kept
	closing  bool
	blanking bool // it is parked, and not blank yet
	worlds   []string
	session  cdp.Session            // the broker's own, once it has needed one
	bounds   atomic.Pointer[Bounds] // what its window must be before a client may see it, if it is not

	targetUse
}

// AddTarget records a new target. tab is that of a page, or nil.
func (c *Context) AddTarget(info ownership.Info, tab *Target) *Target {
	t := &Target{context: c, info: info, tab: tab}
	c.targets = append(c.targets, t)
	switch {
	case info.Type == "shared_worker": // Chrome cannot be made to end one safely
		c.ruleOut(Targets, "a shared worker")
	case c.IsShelved() && c.kept.purpose == Recycling: // nobody hears what it does
		c.ruleOut(Targets, "a late "+info.Type)
	case info.Type == "service_worker":
		c.use.hadServiceWorker = true
	}
	return t
}

// ID is the target's id, which changes when it is kept for another use.
func (t *Target) ID() string { return t.info.ID }

// OpenedPlain says that a client has asked for a blank page and nothing else.
func (t *Target) OpenedPlain() {
	if t != nil {
		t.plain = true
	}
}

// Closing says that a client has told the page to close.
func (t *Target) Closing() {
	if t != nil {
		t.closing = true
	}
}

// Crashed says that the target's renderer has gone.
func (t *Target) Crashed() {
	if t != nil {
		t.context.ruleOut(Crash, t.info.Type)
	}
}

// Destroyed says that the target has gone.
func (t *Target) Destroyed() {
	if t == nil {
		return
	}
	c := t.context
	c.targets = slices.DeleteFunc(c.targets, func(other *Target) bool { return other == t })
	c.shelf.aliases.drop(t.info.ID)
	if c.spare == t {
		c.dropSpare()
	}
	if c.spare == nil && c.IsShelved() && c.kept.purpose != Reuse {
		c.Discard()
	}
	c.changed.Notify()
}

// others lists what else is in a page's context, without tabs.
func (t *Target) others() []*Target {
	return slices.DeleteFunc(slices.Clone(t.context.targets), func(other *Target) bool {
		return other == t || other.info.Type == "tab"
	})
}

// close does not wait.
func (t *Target) close() {
	t.context.shelf.config.Conn.Post("", "Target.closeTarget", cdp.Params{"targetId": t.info.ID}, nil)
}

// renew makes a page that has been blanked a new one to everybody else.
func (t *Target) renew() {
	for _, each := range []*Target{t.tab, t} {
		if slices.Contains(t.context.targets, each) {
			each.info.ID = t.context.shelf.rename(each.info.ID)
		}
	}
	t.targetUse = targetUse{}
}

// attach returns the page's session of the broker's own, which stays for as long as the page.
func (t *Target) attach(ctx context.Context) (w wiper, err error) {
	s := t.context.shelf
	s.withLock(func() { w.Session, w.pageID = t.session, t.info.ID })
	if w.Conn == nil {
		w.Session, err = s.config.Host.Attach(ctx, w.pageID, nil)
	}
	if err == nil {
		s.withLock(func() { t.session = w.Session })
	}
	return w, err
}

// withWiper gives f the means to wipe the page, for a limited time.
func (t *Target) withWiper(ctx context.Context, limit time.Duration, f func(context.Context, wiper) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, Deadline)
	defer cancel()
	like, err := t.context.shelf.newPage(ctx)
	if err != nil {
		return err
	}
	w, err := t.attach(ctx)
	if err != nil {
		return err
	}
	w.like = like
	return f(ctx, w)
}

var errNoPage = errors.New("the page has closed")

// sample runs a script in a page that has never been used, which also starts its renderer.
func (t *Target) sample(ctx context.Context) error {
	if t == nil {
		return errNoPage
	}
	s := t.context.shelf
	var id string
	s.withLock(func() { id = t.info.ID })
	session, err := s.config.Host.Attach(ctx, id, nil)
	if err != nil {
		return err
	}
	// Most warm pages are never wiped, and any session on a page turns prerendering off.
	defer s.config.Conn.Post("", "Target.detachFromTarget", cdp.Params{"sessionId": session.ID}, nil)
	if !s.Recycles() {
		return session.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": "0"}, nil)
	}
	like, err := wiper{Session: session}.sample(ctx)
	if err == nil {
		s.pristine.Store(like)
	}
	return err
}
