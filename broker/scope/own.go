package scope

import (
	"cmp"
	"context"
	"errors"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// ownSession is a session of the broker's own, which no client sees. Its functions may be nil.
type ownSession struct {
	cdp.Session
	onEvent cdp.Handler
	onEnd   func()
	// onUnwanted gets a session that nobody waits for any more. By default it is ended.
	onUnwanted func()
}

func (s *ownSession) event(m envelope.Message) {
	if s.onEvent != nil {
		s.onEvent(m)
	}
}

func (s *ownSession) detached() {
	if s.onEnd != nil {
		s.onEnd()
	}
}

// attachOwn opens the session on a target, or with an empty id on the browser.
func (b *Browser) attachOwn(ctx context.Context, targetID string, s *ownSession) error {
	method, params := "Target.attachToBrowserTarget", cdp.Params{}
	if targetID != "" {
		method, params = "Target.attachToTarget", cdp.Params{"targetId": targetID, "flatten": true}
	}
	s.Conn = b.conn
	if s.onUnwanted == nil {
		s.onUnwanted = func() { b.detach(s.ID, "") }
	}
	wanted := true
	err := b.root.Exchange(ctx, method, params, func(reply envelope.Message) error {
		s.ID = envelope.Read[attachment](reply.Result).SessionID
		if s.ID == "" {
			return cmp.Or(reply.Decode(nil), ErrNoPage)
		}
		b.sessions.Add(s.ID, "", s)
		if !wanted {
			s.onUnwanted()
		}
		return nil
	})
	if err == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	wanted = false
	if s.ID != "" {
		s.onUnwanted()
	}
	return err
}

// visit gives f a session on a page that no lease has, for commands whose events do not matter.
func (b *Browser) visit(ctx context.Context, targetID string, f func(cdp.Session) error) error {
	var s ownSession
	if err := b.attachOwn(ctx, targetID, &s); err != nil {
		return err
	}
	defer b.detach(s.ID, "")
	return f(s.Session)
}

// Listen opens a browser session for as long as the browser lives. onEvent runs like a cdp.Handler.
func (b *Browser) Listen(ctx context.Context, onEvent Listener) (cdp.Session, error) {
	s := &ownSession{}
	s.onEvent = func(m envelope.Message) { onEvent(s.Session, m) }
	if err := b.attachOwn(ctx, "", s); err != nil {
		return cdp.Session{}, err
	}
	return s.Session, nil
}

// HiddenPage is a page of the broker's own in a lease's context. It belongs to nobody, and so do its frames: no client
// or watcher hears of them, and no limit counts them.
type HiddenPage struct {
	ownSession
	browser *Browser
	id      string
}

// OpenHidden opens a blank HiddenPage. It also works in the final hooks. An empty contextID means the lease's default
// context. Close must follow.
func (s *Scope) OpenHidden(ctx context.Context, contextID string, onEvent Listener) (_ *HiddenPage, err error) {
	b := s.browser
	if contextID == "" {
		if contextID, err = s.defaultContextID(); err != nil {
			return nil, err
		}
	}
	// Full Chrome gives a hidden target no window.
	id, err := b.createHidden(ctx, contextID, true)
	if envelope.IsRefusal(err) {
		// It refuses one while the browser has no page at all.
		var first string
		if first, err = b.createHidden(ctx, contextID, false); err == nil {
			defer b.closePage(first)
			id, err = b.createHidden(ctx, contextID, true)
		}
	}
	if err != nil {
		return nil, err
	}
	page := &HiddenPage{browser: b, id: id}
	page.onEvent = func(m envelope.Message) { onEvent(page.Session, m) }
	if err := b.attachOwn(ctx, id, &page.ownSession); err != nil {
		page.Close()
		return nil, err
	}
	return page, nil
}

// Close closes the page without waiting.
func (p *HiddenPage) Close() { p.browser.closePage(p.id) }

// closePage does not wait.
func (b *Browser) closePage(id string) {
	b.root.Post("Target.closeTarget", cdp.Params{"targetId": id}, nil)
}

// createHidden keeps the context's new pages waiting until the reply, which alone tells which one is the broker's.
func (b *Browser) createHidden(ctx context.Context, contextID string, windowless bool) (string, error) {
	b.mu.Lock()
	in := b.contexts[contextID]
	if in == nil {
		b.mu.Unlock()
		return "", errors.New("the context has been disposed")
	}
	in.hiding++
	b.awaited++
	b.mu.Unlock()

	var created struct{ TargetID string }
	params := cdp.Params{"url": blankURL, "browserContextId": contextID, "background": true, "hidden": windowless}
	err := b.root.Exchange(ctx, "Target.createTarget", params, func(reply envelope.Message) error {
		err := reply.Decode(&created)
		if t := b.targets[created.TargetID]; t != nil {
			t.hidden = true
			if ctx.Err() != nil {
				b.closePage(t.ID)
			}
		}
		b.stopHiding(in)
		return err
	})
	if err != nil {
		return "", err
	}
	return created.TargetID, nil
}

// withhold reports whether a new target in a lease's context is, or may be, part of a hidden page.
func (b *Browser) withhold(t *target) bool {
	for _, id := range []string{t.Parent, t.ParentFrame} {
		if parent := b.targets[id]; parent != nil && parent.hidden {
			t.hidden = true
			return true
		}
	}
	in := b.contexts[t.Context]
	if in == nil || in.hiding == 0 || !t.IsPage() {
		return false
	}
	in.withheld = append(in.withheld, t)
	return true
}

func (b *Browser) stopHiding(in *browserContext) {
	in.hiding--
	if in.hiding == 0 {
		for _, t := range in.withheld {
			if owner := b.ledger.ContextOwner(t.Context); owner != nil && !t.hidden {
				owner.claim(t.ID)
			}
		}
		in.withheld = nil
	}
	b.awaitedCame()
}
