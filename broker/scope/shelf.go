package scope

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/backoff"
)

// shelf has the live contexts that no lease has: warm ones, which were never used, those that wait to be reused, and those
// that wait to be recycled.
// Nobody owns the targets in them.
type shelf struct {
	kept   []*Kept       // oldest first
	reused atomic.Int32  // how many of them wait to be reused
	wanted chan struct{} // signalled when a lease has asked for a warm one
}

// Kept is a context on the shelf.
type Kept struct {
	browser *Browser
	id      string
	purpose purpose
	ctx     context.Context
	cancel  context.CancelFunc
}

type purpose int

const (
	warm purpose = iota
	forReuse
	forRecycling
)

func (b *Browser) shelve(contextID string, why purpose) *Kept {
	k := &Kept{browser: b, id: contextID, purpose: why}
	k.ctx, k.cancel = context.WithCancel(b.Context())
	b.contexts[contextID].kept = k
	b.shelf.kept = append(b.shelf.kept, k)
	if why == forReuse {
		b.shelf.reused.Add(1)
	}
	return k
}

// take reports whether the context was still on the shelf.
func (k *Kept) take() bool {
	b := k.browser
	i := slices.Index(b.shelf.kept, k)
	if i < 0 || k.ctx.Err() != nil {
		return false
	}
	b.shelf.kept = slices.Delete(b.shelf.kept, i, i+1)
	b.contexts[k.id].kept = nil
	k.cancel()
	if k.purpose == forReuse {
		b.shelf.reused.Add(-1)
	}
	return true
}

// Context ends when the context has left the shelf, or its browser has gone.
func (k *Kept) Context() context.Context { return k.ctx }

// Discard disposes of the context without waiting, unless it has left the shelf.
func (k *Kept) Discard() {
	k.browser.mu.Lock()
	defer k.browser.mu.Unlock()
	k.discard()
}

func (k *Kept) discard() {
	if k.take() {
		k.browser.disposeUnowned(k.id)
	}
}

// DisposeThrowaway disposes of a context that the broker has made for itself. If that fails, it goes on trying in the background.
func (b *Browser) DisposeThrowaway(ctx context.Context, contextID string) {
	if b.disposeContext(ctx, contextID) != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.disposeUnowned(contextID)
	}
}

// disposeUnowned tries until the context is gone, which it also is with its browser.
func (b *Browser) disposeUnowned(contextID string) {
	b.start(func() {
		retry := backoff.Backoff{First: time.Second, Most: time.Minute}
		for {
			ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
			err := b.disposeContext(ctx, contextID)
			cancel()
			if err == nil || b.Context().Err() != nil {
				return
			}
			b.config.Log.Warn("a context of the broker's own was not disposed; trying again", "error", err)
			retry.Wait(b.Context())
		}
	})
}

// ClearShelf discards all contexts that no lease has.
func (b *Browser) ClearShelf() { b.discardKept(warm, forReuse, forRecycling) }

// DiscardWarm discards the warm contexts.
func (b *Browser) DiscardWarm() { b.discardKept(warm) }

func (b *Browser) discardKept(purposes ...purpose) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, k := range slices.Clone(b.shelf.kept) {
		if slices.Contains(purposes, k.purpose) {
			k.discard()
		}
	}
}

// AwaitingReuse counts the contexts that wait for a lease with their key. It takes no lock.
func (b *Browser) AwaitingReuse() int { return int(b.shelf.reused.Load()) }

// keptAround returns the kept context that a target is in, if any.
func (t *target) keptAround() *Kept {
	if in := t.browser.contexts[t.Context]; in != nil {
		return in.kept
	}
	return nil
}

// giveTo makes a context that has left the shelf a lease's, with what is in it.
func (k *Kept) giveTo(s *Scope) {
	b := k.browser
	b.contexts[k.id].assign(s.options.ID)
	if k.purpose == forReuse {
		s.claimContext(k.id)
		return
	}
	b.ledger.SetContext(k.id, s)
	b.served++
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
	if end, _ := s.Ending(); i < 0 || end.Reason != lease.Released {
		return
	}
	var kept *Kept
	s.withLock(func() {
		b, id := s.browser, s.home.id
		// Work in flight could still make a page for the old lease.
		if b.ledger.ContextOwner(id) != s || s.pending.pages > 0 || s.spoilt || b.Context().Err() != nil {
			return
		}
		s.dropSessions()
		s.downloads.Leave(id)
		b.ledger.SetContext(id, nil)
		b.contexts[id].assign("")
		for _, t := range s.ownTargets() {
			if t.Context == id {
				t.disown()
			}
		}
		kept = b.shelve(id, forReuse)
	})
	if kept != nil {
		s.hooks[i].Keep(kept)
	}
}

// Adopt makes a kept context the default one of a lease that has not been granted yet. It reports false if the context
// has left the shelf, or is on another browser.
func (s *Scope) Adopt(k *Kept) (adopted bool, err error) {
	s.withLock(func() {
		adopted = s.browser == k.browser && s.home.id == "" && k.take()
		if adopted {
			s.home.id = k.id
			k.giveTo(s)
		}
	})
	if !adopted {
		return false, nil
	}
	return true, s.downloads.AddContext(s.ctx, k.id)
}
