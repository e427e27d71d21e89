package scope

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/backoff"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// shelf has the live contexts that no lease has: warm ones, which were never used, and those that wait to be reused.
// Nobody owns the targets in them.
type shelf struct {
	kept   []*Kept       // oldest first
	reused atomic.Int32  // how many of them are not warm
	wanted chan struct{} // signalled when a warm one has gone, or a lease would have liked one
}

// Kept is a context on the shelf.
type Kept struct {
	browser *Browser
	id      string
	warm    bool
	ctx     context.Context
	cancel  context.CancelFunc
}

func (b *Browser) shelve(contextID string, warm bool) *Kept {
	k := &Kept{browser: b, id: contextID, warm: warm}
	k.ctx, k.cancel = context.WithCancel(b.Context())
	b.contexts[contextID].kept = k
	b.shelf.kept = append(b.shelf.kept, k)
	if !warm {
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
	if k.warm {
		b.shelf.wantWarm()
	} else {
		b.shelf.reused.Add(-1)
	}
	return true
}

func (s *shelf) wantWarm() { wait.Offer(s.wanted, struct{}{}) }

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
			b.config.Log.Warn("a kept context was not disposed; trying again", "error", err)
			retry.Wait(b.Context())
		}
	})
}

// ClearShelf discards all contexts that no lease has.
func (b *Browser) ClearShelf() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, k := range slices.Clone(b.shelf.kept) {
		k.discard()
	}
}

// AwaitingReuse counts the kept contexts that are not warm. It takes no lock.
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
	if k.warm {
		b.ledger.SetContext(k.id, s)
		b.served++
	} else {
		s.claimContext(k.id)
	}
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
		kept = b.shelve(id, false)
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

const blankURL = "about:blank"

// AddWarm makes one warm context, with a blank page whose renderer has started. The next lease that needs a context
// gets it. The page stays hidden until it answers that context's first createTarget. If ctx ends first, a context may
// be left until the browser closes.
func (b *Browser) AddWarm(ctx context.Context) error {
	var id string
	err := b.createContext(ctx, "", envelope.ParseObject(nil), func(made string) { id = made })
	if err != nil {
		return err
	}
	var page struct{ TargetID string }
	err = b.root.Call(ctx, "Target.createTarget", cdp.Params{"url": blankURL, "browserContextId": id}, &page)
	if err == nil {
		err = b.Visit(ctx, page.TargetID, func(page cdp.Session) error {
			return page.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": "0"}, nil)
		})
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	in, t := b.contexts[id], b.targets[page.TargetID]
	if err != nil || in == nil || t == nil {
		b.disposeUnowned(id)
		return cmp.Or(err, ErrNoPage)
	}
	in.warm, t.hidden = t, true
	b.shelve(id, true)
	return nil
}

// Warm counts the warm contexts.
func (b *Browser) Warm() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.shelf.kept) - b.AwaitingReuse()
}

// WarmWanted is signalled when a warm context has gone, or a lease would have liked one.
func (b *Browser) WarmWanted() <-chan struct{} { return b.shelf.wanted }

func (s *Scope) takeWarm() (contextID string) {
	b := s.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shelf.wantWarm()
	for _, k := range b.shelf.kept {
		if k.warm && s.ending == nil && k.take() {
			k.giveTo(s)
			return k.id
		}
	}
	return ""
}

// takeWarmPage returns the context's hidden page, if it is what the command asks for. Only the first page can be.
func (c *Command) takeWarmPage() *target {
	b := c.scope.browser
	in := b.contexts[c.ContextID]
	if in == nil || in.warm == nil {
		return nil
	}
	page := in.warm
	in.warm = nil
	if b.targets[page.ID] == page && !page.crashed && asksForBlankPage(c.Params) {
		page.hidden = false
		return page
	}
	// Opening the new page first keeps the context's window, which full Chrome needs.
	c.OnResult(func(*envelope.Object) { b.closePage(page.ID) })
	return nil
}

func asksForBlankPage(params *envelope.Object) bool {
	for _, key := range params.Keys() {
		switch value := string(params.Raw(key)); key {
		case "url":
			if value != `"`+blankURL+`"` && value != `""` {
				return false
			}
		case "browserContextId", "newWindow", "background":
		default:
			if value != "" && value != "false" {
				return false
			}
		}
	}
	return true
}
