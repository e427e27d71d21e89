package scope

import (
	"cmp"
	"context"
	"slices"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// These move contexts between leases and the browser's shelf.

// AddWarm makes one warm context, with a blank page whose renderer has started. The next lease that needs a context
// gets it. The page stays hidden until it answers that context's first createTarget.
func (b *Browser) AddWarm(ctx context.Context) error { return b.shelf.AddWarm(ctx) }

// Warm counts the warm contexts.
func (b *Browser) Warm() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.shelf.Count(recycle.Warm)
}

// WarmWanted is signalled when a lease has asked for a warm context, whether or not there was one.
func (b *Browser) WarmWanted() <-chan struct{} { return b.warmWanted }

// DiscardKept disposes of the contexts that no lease has, and that are kept for those purposes.
func (b *Browser) DiscardKept(purposes ...recycle.Purpose) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shelf.Discard(purposes...)
}

// AwaitingReuse counts the contexts that wait for a lease with their key. It takes no lock.
func (b *Browser) AwaitingReuse() int { return b.shelf.AwaitingReuse() }

// takeWarm returns an empty id if there is none. It takes the lock.
func (s *Scope) takeWarm() (contextID string) {
	b := s.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	wait.Offer(b.warmWanted, struct{}{})
	if s.ending != nil {
		return ""
	}
	return s.receive(b.shelf.TakeWarm())
}

// receive gives the lease a context from the shelf that is like a new one, and returns its id. life may be nil.
func (s *Scope) receive(life *recycle.Context) string {
	if life == nil {
		return ""
	}
	b, id := s.browser, life.ID()
	b.contexts[id].assign(s.options.ID)
	b.ledger.SetContext(id, s)
	b.served++
	return id
}

// claimContext makes a context that has been in use the lease's, with its targets.
func (s *Scope) claimContext(id string) {
	b := s.browser
	b.ledger.SetContext(id, s)
	var inside []*target
	for _, t := range b.targets {
		if t.Context == id && !t.hidden {
			inside = append(inside, t)
		}
	}
	slices.SortFunc(inside, func(a, b *target) int { return cmp.Compare(a.serial, b.serial) })
	for _, t := range inside {
		if !t.page().hidden {
			s.claim(t.ID)
		}
	}
}

// offerToKeep shelves the default context after a clean release. After any other end, nobody knows what state it is in.
func (s *Scope) offerToKeep() {
	i := slices.IndexFunc(s.hooks, func(h Hooks) bool { return h.Keep != nil })
	if end, _ := lease.EndOf(s.ctx); i < 0 || end.Reason != lease.Released {
		return
	}
	var kept *recycle.Kept
	s.withLock(func() {
		b, id := s.browser, s.home.id
		// Work in flight could still make a page for the old lease.
		if b.ledger.ContextOwner(id) != s || s.pending.pages > 0 || s.openedFiles || b.Context().Err() != nil {
			return
		}
		s.dropSessions()
		s.downloads.Leave(id)
		b.ledger.SetContext(id, nil)
		b.contexts[id].assign("")
		for _, t := range s.targetsIn(id) {
			t.disown()
		}
		kept = b.contexts[id].life.Keep(recycle.Reuse)
	})
	if kept != nil {
		s.hooks[i].Keep(kept)
	}
}

// Adopt makes a kept context the default one of a lease that has not been granted yet. It reports false if the context
// has left the shelf, or is on another browser.
func (s *Scope) Adopt(k *recycle.Kept) (adopted bool, err error) {
	var id string
	s.withLock(func() {
		if s.home.id != "" {
			return
		}
		if life := s.browser.shelf.Take(k); life != nil {
			id = life.ID()
			s.home.id = id
			s.browser.contexts[id].assign(s.options.ID)
			s.claimContext(id)
		}
	})
	if id == "" {
		return false, nil
	}
	return true, s.downloads.AddContext(s.ctx, id)
}
