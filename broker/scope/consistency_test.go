package scope

import (
	"errors"
	"fmt"

	"github.com/browserbroker/browserbroker/broker/recycle"
)

// CheckConsistency compares the browser's records with each other.
func (b *Browser) CheckConsistency() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var faults []error
	fault := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }
	isOpen := func(s *Scope) bool { _, open := b.scopes[s]; return open }

	shelved := 0
	for id, c := range b.contexts {
		owner, state := b.ledger.ContextOwner(id), c.life.State()
		if owner != nil && (!isOpen(owner) || state != recycle.InUse && state != recycle.Parked) {
			fault("%s is of a lease that has gone, or has the state %d", id, state)
		}
		if c.life.ID() != id {
			fault("%s is also called %s", id, c.life.ID())
		}
		if c.life.IsShelved() {
			shelved++
		}
	}
	if b.shelved() != shelved || b.shelf.Count(recycle.Reuse) != b.AwaitingReuse() {
		fault("%d contexts are shelved, and the shelf has %d, with %d for reuse", shelved, b.shelved(), b.AwaitingReuse())
	}
	for id, t := range b.targets {
		switch s, contextOwner := t.scope(), b.ledger.ContextOwner(t.Context); {
		case t.ID != id || t.life != nil && t.life.ID() != id:
			fault("%s has another id as well", id)
		case s == nil && (t.watched || t.clients != 0):
			fault("%s has a lease's state and no lease", id)
		case s == nil && contextOwner != nil && contextOwner.ending == nil && !t.hidden:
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
			fault("the lease %s has %d sessions, counts %d, and has %+v pending", s.options.ID, sessions,
				s.clients.sessions, s.pending)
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
	return len(b.scopes) + len(b.contexts) - b.shelf.Count(recycle.Warm) + len(b.unclaimed) + b.awaited
}

func (b *Browser) shelved() int { return b.shelf.Count(recycle.Warm, recycle.Reuse, recycle.Recycling) }
