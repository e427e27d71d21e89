package scope

import (
	"errors"
	"fmt"
	"slices"
)

// CheckConsistency compares the browser's records with each other.
func (b *Browser) CheckConsistency() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var faults []error
	fault := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }
	isOpen := func(s *Scope) bool { _, open := b.scopes[s]; return open }

	reused := 0
	for id, c := range b.contexts {
		owner := b.ledger.ContextOwner(id)
		if owner != nil && (!isOpen(owner) || c.kept != nil) {
			fault("%s is of a lease that has gone, or on the shelf as well", id)
		}
		if c.kept != nil && !slices.Contains(b.shelf.kept, c.kept) {
			fault("%s is kept, and not on the shelf", id)
		}
		if c.kept != nil && c.kept.purpose == forReuse {
			reused++
		}
	}
	if reused != b.AwaitingReuse() {
		fault("%d contexts await reuse, and the shelf counts %d", reused, b.AwaitingReuse())
	}
	for id, t := range b.targets {
		switch s, contextOwner := t.scope(), b.ledger.ContextOwner(t.Context); {
		case s == nil && (t.watched || t.clients != 0):
			fault("%s has a tenure and no lease", id)
		case s == nil && contextOwner != nil && !t.hidden:
			fault("%s is in a lease's context, and not the lease's", id)
		case s != nil && (!isOpen(s) || b.contexts[t.Context] != nil && contextOwner != s):
			fault("%s is of a lease that has gone, or that does not have its context", id)
		}
	}
	for s := range b.scopes {
		sessions := 0
		for c := range s.clients.connections {
			sessions += len(c.sessions)
			for _, own := range c.sessions {
				if holder, _ := b.sessions.Holder(own.id); holder != own || own.target != nil && own.target.scope() != s {
					fault("the lease %s has %s, which has ended or is on another's target", s.options.ID, own.id)
				}
			}
		}
		if sessions != s.clients.sessions || min(s.pending.work, s.pending.pages, s.pending.contexts) < 0 {
			fault("the lease %s has %d sessions, counts %d, and has %+v pending", s.options.ID, sessions, s.clients.sessions, s.pending)
		}
	}
	if min(b.main.wanted, b.forWatchers.wanted, b.awaited) < 0 {
		fault("a count of the pausers is negative")
	}
	return errors.Join(faults...)
}

// Leftovers counts what only a lease would account for.
func (b *Browser) Leftovers() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.scopes) + len(b.contexts) - len(b.shelf.kept) + len(b.unclaimed) + b.awaited
}
