package scope

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// defaultContext is made on first use, because Playwright's suites never use it. A borrowed lease has none.
type defaultContext struct {
	turn    chan struct{} // holds a value while it is made or set up
	id      string        // written with both the turn and the browser's lock
	pending func(ctx context.Context, contextID string) error
}

// inTurn runs a step while nobody else makes or sets up the context.
func (d *defaultContext) inTurn(ctx context.Context, step func() error) error {
	if !wait.Send(ctx, d.turn, struct{}{}) {
		return context.Cause(ctx)
	}
	defer func() { <-d.turn }()
	return step()
}

// setUp applies a setting now, or when the context is made. It replaces an earlier one.
func (d *defaultContext) setUp(ctx context.Context, apply func(ctx context.Context, contextID string) error) error {
	return d.inTurn(ctx, func() error {
		if d.id == "" {
			d.pending = apply
			return nil
		}
		return apply(ctx, d.id)
	})
}

// defaultContextID returns the id of the lease's default context, which is empty for a borrowed lease.
func (s *Scope) defaultContextID() (id string, err error) {
	if s.options.Borrowed {
		return "", nil
	}
	// The lease's own context, not a connection's: one that left half way would leave a second default behind.
	err = s.home.inTurn(s.ctx, func() error {
		id = s.home.id
		if id != "" {
			return nil
		}
		id, err = s.newContext(s.ctx, nil, envelope.ParseObject(nil))
		if err != nil {
			return err
		}
		s.withLock(func() { s.home.id = id })
		if s.home.pending == nil {
			return nil
		}
		return s.home.pending(s.ctx, id)
	})
	return id, err
}

// TakeProfile makes the browser's own context the default one of an exclusive lease that has no connection yet. It goes
// only with the browser.
func (s *Scope) TakeProfile(ctx context.Context) error {
	b := s.browser
	var page struct {
		TargetID   string
		TargetInfo ownership.Info
	}
	err := b.root.Call(ctx, "Target.createTarget", cdp.Params{"url": blankURL}, &page)
	if err == nil {
		err = b.root.Call(ctx, "Target.getTargetInfo", cdp.Params{"targetId": page.TargetID}, &page)
	}
	if err != nil {
		return err
	}
	id := page.TargetInfo.Context
	b.conn.OmitContext(id)
	s.withLock(func() {
		first := b.targets[page.TargetID] // it told the context's id, and serves as a warm page
		first.hidden = true
		life := b.shelf.Add(id, nil)
		first.life = life.AddTarget(first.Info, nil)
		life.SetSpare(first.life)
		b.contexts[id], s.home.id = &browserContext{life: life}, id
		b.downloads.Deny(id)
		s.claimContext(id)
	})
	return s.prepareContext(ctx, id)
}
