package scope

import (
	"fmt"

	"github.com/browserbroker/browserbroker/broker/lease"
)

// A browser that runs out of descriptors dies with all its leases. These are what full Chromium's main process takes.
const (
	idleDescriptors    = 192 // with two warm contexts
	contextDescriptors = 7
	pageDescriptors    = 5 // also of a frame or a worker that has a process to itself
	// The headless shell takes one for a context, and the broker two.
	shellContextDescriptors = 4
)

// LeasesFor is how many leases of ordinary size fit the half of a browser's descriptors that no one lease can take.
func LeasesFor(descriptors int) int {
	const ordinary = 2 * (contextDescriptors + pageDescriptors)
	return max(1, (descriptors-idleDescriptors)/2/ordinary)
}

// demand is what a lease or a kept context takes of the browser, or would with some more.
type demand struct {
	pages, contexts int // more than the browser has now
	ownContexts     int
	owns            func(*target) bool
}

func (s *Scope) demand(pages, contexts int) demand {
	return demand{pages, contexts, len(s.browser.ledger.Contexts(s)), func(t *target) bool { return t.scope() == s }}
}

// checkRoom says why the lease cannot have so many more pages and contexts.
func (s *Scope) checkRoom(pages, contexts int) error {
	if limit := s.browser.config.Limits.Pages; s.pages()+pages > limit {
		return fmt.Errorf("a lease may have %d pages (--max-pages)", limit)
	}
	return s.browser.checkDescriptors(s.demand(pages, contexts))
}

func (b *Browser) checkDescriptors(d demand) error {
	limit := b.config.Limits.Descriptors
	if limit == 0 {
		return nil
	}
	// Even the lowest limit serves one page.
	available := max(limit-idleDescriptors, 4*(contextDescriptors+pageDescriptors))
	each := contextDescriptors
	if b.shelf.Recycles() {
		each = shellContextDescriptors
	}
	more := d.pages*pageDescriptors + d.contexts*each
	own := more + d.ownContexts*each
	all := more + len(b.contexts)*each
	for _, t := range b.targets {
		if !t.takesDescriptors() {
			continue
		}
		all += pageDescriptors
		if d.owns(t) {
			own += pageDescriptors
		}
	}
	if own > available/2 || all > available {
		return fmt.Errorf("the browser may open only %d files, too few for more pages: raise the broker's ulimit -n", limit)
	}
	return nil
}

func (t *target) takesDescriptors() bool {
	return !t.closing && (t.HasDocument() || t.IsSharedWorker()) && t.isBrokers()
}

// enforceLimits is for a target that the lease has gained. createTarget checks first, but a popup cannot be refused.
func (s *Scope) enforceLimits(gained *target) {
	if !gained.takesDescriptors() {
		return
	}
	if err := s.checkRoom(0, 0); err != nil {
		why := "its popups, frames or workers went past a limit: " + err.Error()
		s.options.End(lease.End{Reason: lease.LimitExceeded, Message: why})
		if gained.IsPage() && !gained.sharedByOwner { // more may follow until the lease is disposed
			s.browser.closePage(gained.ID)
		}
	}
}

// limitKept discards a kept context that a new target takes past a lease's limits.
func (t *target) limitKept() {
	b, kept := t.browser, t.shelved()
	if kept == nil || !t.takesDescriptors() {
		return
	}
	inside := func(other *target) bool { return other.Context == t.Context }
	pages := 0
	for _, other := range b.targets {
		if inside(other) && other.IsPage() && !other.closing && !other.hidden {
			pages++
		}
	}
	if pages > b.config.Limits.Pages || b.checkDescriptors(demand{ownContexts: 1, owns: inside}) != nil {
		kept.Discard()
	}
}
