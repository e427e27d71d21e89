package scope

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/internal/chrome/wipe"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// A renderer belongs to one context, and starting it and compiling the same scripts in it again is much of a test's cost. So a context
// that a client closes is wiped, and serves that client's next one. Package wipe knows when and how.

const (
	maxUses     = 100
	maxRecycled = 4 // contexts of one lease that wait
	// recycledIdle is how long one waits.
	recycledIdle = 30 * time.Second
	wipeDeadline = 5 * time.Second
)

// kind is what a recycled context must have in common with a new one.
type kind struct {
	by     *connection
	params string
}

// use is one client's time with a context.
type use struct {
	kind
	number int
	traces wipe.Traces
	parked *blanking     // of its page, if the client has closed that
	wiped  chan struct{} // after its end; closed when the context is ready or discarded
}

// recycles is false for full Chrome, which keeps a page's permission decisions and starts a new renderer anyway.
func (b *Browser) recycles() bool { return b.config.Launched && b.version.IsShell() }

func (c *browserContext) beginUse(of kind) {
	if c == nil {
		return
	}
	next := &use{kind: of, number: 1}
	if c.use != nil {
		next.number += c.use.number
	}
	c.use, c.creator = next, nil
}

// spoil may be called for any context, or none.
func (c *browserContext) spoil(reason wipe.Reason) {
	if c != nil && c.use != nil {
		c.use.traces.Spoil(reason)
	}
}

func (c *Command) noteTraces() {
	c.scope.withLock(func() {
		if in := c.scope.browser.contexts[c.ContextID]; in != nil && in.use != nil {
			in.use.traces.Note(c.Method, c.request.Params)
		}
	})
}

// keepable returns the context's only page, or why it cannot be kept.
func (s *Scope) keepable(id string) (*target, wipe.Reason) {
	in := s.browser.contexts[id]
	switch {
	case in == nil || in.use == nil || in.use.by.root.gone || s.ending != nil:
		return nil, wipe.Off
	case s.browser.keepsFrames.Load():
		return nil, wipe.Frame
	case in.route == nil:
		return nil, wipe.Proxy
	case in.use.number >= maxUses:
		return nil, wipe.Worn
	case s.downloads.Began(id):
		return nil, wipe.Download
	}
	if reason := cmp.Or(in.use.traces.Reason(), in.route.Traces()); reason != "" {
		return nil, reason
	}
	inside := slices.DeleteFunc(s.ownTargets(), func(t *target) bool { return t.Context != id || t.Type == "tab" })
	if in.warm != nil {
		inside = append(inside, in.warm)
	}
	if len(inside) != 1 || s.pending.pages > 0 {
		return nil, wipe.Targets
	}
	switch page := inside[0]; {
	case !page.plain && page != in.warm || page.closing || page.attaching > 0:
		return nil, wipe.Targets
	case page.dialogs.open != nil:
		return nil, wipe.Input
	default:
		return page, ""
	}
}

// recycle takes a context from the lease and has it wiped, if it can be. It takes the lock.
func (s *Scope) recycle(id string) bool {
	b := s.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ledger.ContextOwner(id) != s {
		return false
	}
	page, reason := s.keepable(id)
	if reason != "" {
		b.config.Metrics.ContextsClosed.WithLabelValues(string(reason)).Inc()
		return false
	}
	if waiting := s.recycled(); len(waiting) >= maxRecycled {
		waiting[0].discard()
	}
	in := b.contexts[id]
	in.route.Pause()
	s.downloads.Leave(id)
	ended, blanked := in.use, in.use.parked
	if page != in.warm {
		blanked = s.blank(page, false)
	}
	b.ledger.SetContext(id, nil)
	kept := b.shelve(id, forRecycling)
	ended.wiped = make(chan struct{})
	b.start(func() {
		outcome := kept.wipe(page, blanked)
		b.config.Metrics.ContextsClosed.WithLabelValues(cmp.Or(string(outcome), "recycled")).Inc()
		if outcome != "" {
			kept.Discard()
		}
		close(ended.wiped)
		if wait.For(kept.ctx, recycledIdle) {
			kept.Discard()
		}
	})
	return true
}

// wipe returns why it failed. blanked is nil if the page has not been used.
func (k *Kept) wipe(page *target, blanked *blanking) (failure wipe.Reason) {
	b := k.browser
	err := blanked.await(b.Context())
	if err == nil {
		err = page.withWiper(b.Context(), wipeDeadline, func(ctx context.Context, wiper wipe.Page) error {
			if err := k.awaitAlone(ctx, page); err != nil {
				return err
			}
			return errors.Join(wiper.ClearContext(ctx, k.id), wiper.Verify(ctx))
		})
	}
	if err != nil && k.ctx.Err() != nil {
		return wipe.Off // it has been discarded meanwhile, or has gone with its lease
	}
	if err != nil {
		b.config.Log.Debug("a context was not recycled", "error", err)
		if !errors.As(err, &failure) {
			failure = wipe.Check
		}
		return failure
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if in := b.contexts[k.id]; in != nil {
		return cmp.Or(in.use.traces.Reason(), in.route.Traces())
	}
	return ""
}

// awaitAlone waits until the context has nothing but the page. A HiddenPage may still be closing.
func (k *Kept) awaitAlone(ctx context.Context, page *target) error {
	b := k.browser
	for {
		b.mu.Lock()
		alone, changed := true, b.destroyed.Next()
		for _, t := range b.targets {
			alone = alone && (t.Context != k.id || t.page() == page)
		}
		b.mu.Unlock()
		if alone {
			return nil
		}
		if !wait.On(ctx, changed) {
			return wipe.Targets
		}
	}
}

// recycled lists the contexts that wait for the lease, oldest first.
func (s *Scope) recycled() []*Kept {
	b := s.browser
	return slices.DeleteFunc(slices.Clone(b.shelf.kept), func(k *Kept) bool {
		return k.purpose != forRecycling || b.contexts[k.id].use.by.scope != s
	})
}

// takeRecycled waits for a context that is being wiped, which is sooner ready than a new one. The id is empty if there is none.
func (s *Scope) takeRecycled(ctx context.Context, wanted kind) (id string, err error) {
	b := s.browser
	s.followsPages.Do(func() { err = s.Watch(ctx, followVisits) })
	var kept *Kept
	var wiped <-chan struct{}
	s.withLock(func() {
		for _, k := range s.recycled() {
			if last := b.contexts[k.id].use; last.kind == wanted && kept == nil {
				kept, wiped = k, last.wiped
			}
		}
	})
	if err != nil || kept == nil || !wait.On(ctx, wiped) {
		return "", err
	}
	s.withLock(func() {
		if s.ending == nil && kept.take() {
			id = kept.id
			kept.giveTo(s)
			s.rename(id)
		}
	})
	return id, nil
}

// recallRecycled makes the contexts that wait for an ended lease its own again, so that they go with it.
func (s *Scope) recallRecycled() {
	for _, k := range s.recycled() {
		if k.take() {
			s.browser.ledger.SetContext(k.id, s)
		}
	}
}
