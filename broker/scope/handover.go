package scope

import (
	"context"
	"errors"
	"slices"

	"github.com/browserbroker/browserbroker/broker/lease"
)

// Parked is a live context, with its pages, between two leases. Adopt or Discard must follow.
type Parked struct{ keeper *Scope }

// offerToKeep parks the default context after a clean release. After any other end, nobody knows what state it is in.
func (s *Scope) offerToKeep() {
	i := slices.IndexFunc(s.hooks, func(h Hooks) bool { return h.Keep != nil })
	if end, _ := s.Ending(); i < 0 || end.Reason != lease.Released {
		return
	}
	if parked := s.park(); parked != nil {
		s.hooks[i].Keep(parked)
	}
}

func (s *Scope) park() *Parked {
	b := s.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	// Work in flight could still make a page for the old lease.
	if b.ledger.ContextOwner(s.defaultContext) != s || s.newPages > 0 {
		return nil
	}
	s.dropSessions()
	keeper := b.newScope(Options{})
	keeper.options.End = func(end lease.End) { keeper.cancel(end) }
	s.handOver(keeper)
	b.DenyDownloads(keeper.defaultContext)
	return &Parked{keeper}
}

// Context ends when the parked pages go past a limit, or with Discard.
func (p *Parked) Context() context.Context { return p.keeper.ctx }

// Fit reports whether the context can still be handed on: its browser is there and its pages are within limits.
func (p *Parked) Fit() bool {
	return p.keeper.ctx.Err() == nil && p.keeper.browser.Context().Err() == nil
}

// Discard disposes the context, unless it has been adopted.
func (p *Parked) Discard(ctx context.Context) error {
	p.keeper.End(lease.End{Reason: lease.Released, Message: "the context is not reused again"})
	return p.keeper.Dispose(ctx)
}

// Adopt makes a parked context the default one of a lease that has not been granted yet.
func (s *Scope) Adopt(p *Parked) error {
	err := s.locked(func() error {
		if s.browser != p.keeper.browser || s.defaultContext != "" {
			return errors.New("a parked context can only become the first default context of a lease on its browser")
		}
		p.keeper.handOver(s)
		return nil
	})
	if err != nil {
		return err
	}
	return s.startDownloads(s.ctx, s.defaultContext)
}

// handOver moves the default context and what is in it. A warm page that was never used stays hidden.
func (s *Scope) handOver(to *Scope) {
	b, id := s.browser, s.defaultContext
	b.ledger.SetContext(id, to)
	to.defaultContext = id
	if route := b.contexts[id].route; route != nil {
		route.Assign(to.options.ID)
	}
	b.contexts[id].downloads = DownloadSetting{}
	for _, t := range s.ownTargets() {
		if t.Context == id && t.scope == s {
			t.watched, t.watch, t.scale = false, nil, 0
			to.claim(t.ID)
		}
	}
}
