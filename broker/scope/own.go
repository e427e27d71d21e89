package scope

import (
	"cmp"
	"context"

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

// Visit gives f a session on a page that no lease has, for commands whose events do not matter.
func (b *Browser) Visit(ctx context.Context, targetID string, f func(cdp.Session) error) error {
	var s ownSession
	if err := b.attachOwn(ctx, targetID, &s); err != nil {
		return err
	}
	defer b.detach(s.ID, "")
	return f(s.Session)
}

// Listen opens a browser session for as long as the browser lives. onEvent runs like a cdp.Handler.
func (b *Browser) Listen(ctx context.Context, onEvent func(cdp.Session, envelope.Message)) (cdp.Session, error) {
	s := &ownSession{}
	s.onEvent = func(m envelope.Message) { onEvent(s.Session, m) }
	if err := b.attachOwn(ctx, "", s); err != nil {
		return cdp.Session{}, err
	}
	return s.Session, nil
}
