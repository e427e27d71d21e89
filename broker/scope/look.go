package scope

import (
	"context"
	"errors"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Page is one of a lease's open pages.
type Page struct {
	ID, URL string
	Crashed bool
}

// Pages lists the lease's pages, oldest first.
func (s *Scope) Pages() (pages []Page) {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	for _, t := range s.ownTargets() {
		if t.IsPage() && !t.closing {
			pages = append(pages, Page{t.ID, t.URL, t.crashed})
		}
	}
	return pages
}

// ErrNoPage means that a page has closed, or is not the lease's.
var ErrNoPage = errors.New("the page has closed")

// Look is a passing session of the broker's own on one of a lease's pages. Unlike a Watch it is not shared, so what
// it turns on ends with it.
type Look struct {
	cdp.Session
	browser *Browser
	onEvent cdp.Handler
	gone    chan struct{}
}

// Look attaches to a page. It also works in the final hooks. onEvent may be nil. Close must follow.
func (s *Scope) Look(ctx context.Context, pageID string, onEvent cdp.Handler) (*Look, error) {
	b := s.browser
	look := &Look{Session: cdp.Session{Conn: b.conn}, browser: b, onEvent: onEvent, gone: make(chan struct{})}
	own, abandoned := false, false
	if s.Locked(func() { own = s.ownTarget(pageID) != nil }); !own {
		return nil, ErrNoPage
	}
	err := b.exchange(ctx, "", "Target.attachToTarget", cdp.Params{"targetId": pageID, "flatten": true},
		func(reply envelope.Message) error {
			if look.ID = decode[attachment](reply.Result).SessionID; look.ID == "" {
				return ErrNoPage
			}
			if b.sessions.Add(look.ID, "", look); abandoned {
				look.Close()
			}
			return nil
		})
	if err != nil {
		s.Locked(func() {
			if abandoned = true; look.ID != "" {
				look.Close()
			}
		})
		return nil, err
	}
	return look, nil
}

// Gone is closed when the session has ended, as it does with its page.
func (l *Look) Gone() <-chan struct{} { return l.gone }

// Close ends the session without waiting.
func (l *Look) Close() { l.browser.detach(l.ID, "") }

func (l *Look) detached() { close(l.gone) }

func (l *Look) event(m envelope.Message) {
	if l.onEvent != nil {
		l.onEvent(m)
	}
}
