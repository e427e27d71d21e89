package recycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	maxUses    = 100
	maxWaiting = 4 // contexts of one lease
	// idleTime is how long one waits.
	idleTime = 30 * time.Second
	wipeTime = 5 * time.Second
	// busyAfter is when a page that does not answer is given up. Its client's next page waits for that.
	busyAfter = time.Second
	// closeAgain is when a page is told once more to close. Chrome forgets it if a navigation commits meanwhile.
	closeAgain = 100 * time.Millisecond
)

// Kind is what a recycled context must have in common with the new one that a client asks for.
type Kind struct {
	Lease, Connection any // anything that can be compared
	Params            string
}

// use is one client's time with a context.
type use struct {
	Kind
	number int // from 1
	traces
	refused int // the route's count when the wipe found all requests over
}

// Begin follows a client's createBrowserContext. A context that has not begun is never recycled.
func (c *Context) Begin(kind Kind) {
	c.use = use{Kind: kind, number: c.use.number + 1}
	c.shelf.limitSpares(c)
}

// Connection is that of the context's Kind, or nil.
func (c *Context) Connection() any { return c.use.Connection }

// Withdraw shows the end of some targets to a lease's clients and features, and hides the page that is kept. Their
// sessions stay upstream until leave, which needs no lock.
type Withdraw func(kept *Target) (leave func())

// Close follows a client's disposeBrowserContext, and reports whether the context has gone on the shelf. Otherwise the
// caller disposes of it. obstacle is what the caller knows against recycling it, if anything.
func (c *Context) Close(obstacle Reason, withdraw Withdraw) bool {
	s := c.shelf
	page, err := c.keepable(obstacle)
	if err != nil {
		s.count(err)
		return false
	}
	if waiting := s.waitingFor(c.use.Lease); len(waiting) >= maxWaiting {
		waiting[0].Discard()
	}
	c.route.Pause()
	used, leave := page != c.spare, withdraw(page)
	c.spare = page
	kept := c.shelve(Recycling, Wiping)
	s.config.Host.Start(func() {
		err := page.withWiper(kept.ctx, wipeTime, func(ctx context.Context, w wiper) error {
			return page.wipeContext(ctx, w, used, leave)
		})
		s.withLock(func() { s.count(c.finishWipe(kept, err)) })
		if wait.For(kept.ctx, idleTime) {
			kept.Discard()
		}
	})
	return true
}

// keepable returns the page whose renderer would be kept, or why the context cannot be recycled as it is now.
func (c *Context) keepable(obstacle Reason) (*Target, error) {
	switch {
	case c.use.number == 0 || c.route == nil || c.state == Gone:
		return nil, Off
	case obstacle != "":
		return nil, obstacle
	case c.shelf.keepsFrames:
		return nil, Frame
	case c.use.number >= maxUses:
		return nil, Worn
	}
	if err := cmp.Or(c.use.spoiled, c.heldInput(), c.shelf.config.Canaries.known(c.shelf)); err != nil {
		return nil, err
	}
	if c.spare != nil {
		return c.spare, nil
	}
	if i := slices.IndexFunc(c.targets, func(t *Target) bool { return t.plain && !t.closing }); i >= 0 {
		return c.targets[i], nil
	}
	return nil, Targets.because("no page is left")
}

// wipeContext leaves the page, blank, as all that its context has. used is false for a spare page.
func (t *Target) wipeContext(ctx context.Context, w wiper, used bool, leave func()) error {
	c := t.context
	c.AwaitSpare(ctx)
	if used {
		if err := w.silence(ctx); err != nil {
			return err
		}
	}
	// Another page could still reach into this one.
	if err := t.closeOtherPages(ctx); err != nil {
		return err
	}
	leave()
	if used {
		if err := t.blank(ctx, w); err != nil {
			return err
		}
	}
	var contextID string
	var hadServiceWorker bool
	c.shelf.withLock(func() { contextID, hadServiceWorker = c.id, c.use.hadServiceWorker })
	if hadServiceWorker {
		if err := w.stopServiceWorkers(ctx); err != nil {
			return err
		}
	}
	if err := c.until(ctx, func() bool { return len(t.others()) == 0 }); err != nil {
		return Targets.because("a frame or a worker did not end")
	}
	refused, err := w.drain(ctx, c.route)
	if err != nil {
		return err
	}
	c.shelf.withLock(func() { c.use.refused = refused })
	if err := w.clear(ctx, contextID); err != nil {
		return err
	}
	if err := w.verify(ctx); err != nil {
		return err
	}
	return c.shelf.config.Canaries.await(ctx, c.shelf)
}

func (t *Target) closeOtherPages(ctx context.Context) error {
	c := t.context
	pages := func() []*Target {
		return slices.DeleteFunc(t.others(), func(other *Target) bool { return !other.info.IsPage() })
	}
	var open []*Target
	c.shelf.withLock(func() { open = pages() })
	for _, page := range open {
		// Chrome does not tell what a page's unload listeners do.
		w, err := page.attach(ctx)
		if err == nil {
			err = w.silence(ctx)
		}
		if err != nil && !envelope.IsRefusal(err) { // or it has gone
			return err
		}
	}
	for ctx.Err() == nil {
		c.shelf.withLock(func() {
			for _, page := range pages() {
				page.close()
			}
		})
		closing, cancel := context.WithTimeout(ctx, closeAgain)
		err := c.until(closing, func() bool { return len(pages()) == 0 })
		cancel()
		if err == nil {
			return nil
		}
	}
	return Targets.because("a page did not close")
}

// blank takes a silenced page back to where it began.
func (t *Target) blank(ctx context.Context, w wiper) error {
	s := t.context.shelf
	var last targetUse
	s.withLock(func() { last = t.targetUse })
	resized, err := w.blank(ctx, last.setFonts)
	if errors.Is(err, Frame) && last.origin != "" {
		s.withLock(func() { s.keepsFrames = true })
	}
	t.bounds.Store(nil)
	if resized {
		t.bounds.Store(&w.like.Bounds)
	}
	return err
}

// finishWipe returns why the context is not ready, if it is not.
func (c *Context) finishWipe(kept *Kept, err error) error {
	if c.kept != kept {
		return cmp.Or[error](c.use.spoiled, Off) // it has been discarded meanwhile, or has gone with its lease
	}
	if err = cmp.Or(c.use.spoiled, err, c.use.sockets.check()); err != nil {
		c.Discard()
		return err
	}
	c.id = c.shelf.rename(c.id)
	c.spare.renew()
	c.enter(Ready)
	return nil
}

// count takes why a context was not recycled, or nil.
func (s *Shelf) count(err error) {
	outcome := Reason("recycled")
	if err != nil && !errors.As(err, &outcome) {
		outcome = Check
	}
	if err != nil && outcome != Off {
		s.config.Log.Debug("a context was not recycled", "cause", err)
	}
	s.config.Closed.WithLabelValues(string(outcome)).Inc()
}

// waitingFor lists the contexts that a lease's clients have closed, oldest first.
func (s *Shelf) waitingFor(lease any) []*Context {
	return slices.DeleteFunc(s.waiting(Recycling), func(c *Context) bool { return c.use.Lease != lease })
}

func (s *Shelf) oldestOf(kind Kind) *Context {
	for _, c := range s.waitingFor(kind.Lease) {
		if c.use.Kind == kind {
			return c
		}
	}
	return nil
}

// AwaitRecycled comes before TakeRecycled, since a context that is being wiped is sooner ready than a new one.
func (s *Shelf) AwaitRecycled(ctx context.Context, kind Kind) {
	var c *Context
	s.withLock(func() { c = s.oldestOf(kind) })
	if c != nil {
		_ = c.until(ctx, func() bool { return c.state != Wiping }) // then there is none to take
	}
}

// TakeRecycled returns a wiped context, or nil.
func (s *Shelf) TakeRecycled(kind Kind) *Context {
	c := s.oldestOf(kind)
	if c == nil || c.state != Ready {
		return nil
	}
	if c.route.Refused() != c.use.refused { // something in it is still alive
		c.Discard()
		return nil
	}
	return s.Take(c.kept)
}

// Recall takes the contexts that wait for an ended lease off the shelf, so that they go with it.
func (s *Shelf) Recall(lease any) []*Context {
	waiting := s.waitingFor(lease)
	for _, c := range waiting {
		c.enter(InUse)
	}
	return waiting
}
