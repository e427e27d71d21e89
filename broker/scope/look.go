package scope

import (
	"context"
	"errors"
	"slices"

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

// Look is a session of the broker's own on one of a lease's pages. Unlike a Watch, it has one user at a time. One that
// is given back stays attached for the next, since a session that leaves a page takes settings of the other sessions
// with it: a page that a client has made offline would go online.
type Look struct {
	ownSession
	// InBackground says that the page is a borrowed tab, which draws only for a screencast.
	InBackground bool

	scope *Scope
	key   lookKey
	gone  chan struct{}
}

type lookKey struct{ pageID, purpose string }

// maxIdleLooks bounds the sessions that a burst of requests leaves on a page.
const maxIdleLooks = 8

// Look gives a session on a page, also in the final hooks. It has only been used for the same purpose, whose last
// events may still arrive. onEvent may be nil. Close must follow.
func (s *Scope) Look(ctx context.Context, pageID, purpose string, onEvent cdp.Handler) (look *Look, err error) {
	b, key := s.browser, lookKey{pageID, purpose}
	err = s.locked(func() error {
		if s.ownTarget(pageID) == nil {
			return ErrNoPage
		}
		if idle := s.watching.idleLooks[key]; len(idle) > 0 {
			look, s.watching.idleLooks[key] = idle[0], idle[1:]
			look.onEvent = onEvent
		}
		return nil
	})
	if look != nil || err != nil {
		return look, err
	}
	look = &Look{InBackground: s.options.Borrowed, scope: s, key: key, gone: make(chan struct{})}
	look.ownSession = ownSession{onEvent: onEvent, onEnd: look.end, onUnwanted: look.giveBack}
	err = b.attachOwn(ctx, pageID, &look.ownSession)
	if envelope.IsRefusal(err) {
		return nil, ErrNoPage
	}
	if err == nil {
		err = s.locked(look.register)
	}
	if err != nil {
		return nil, err
	}
	return look, nil
}

// register lets the page find its looks, which have to end if it is kept for another context.
func (l *Look) register() error {
	t := l.scope.ownTarget(l.key.pageID)
	if t == nil {
		l.giveBack()
		return ErrNoPage
	}
	if t.looks == nil {
		t.looks = map[*Look]struct{}{}
	}
	t.looks[l] = struct{}{}
	return nil
}

// Gone is closed when the session has ended, as it does with its page.
func (l *Look) Gone() <-chan struct{} { return l.gone }

// Close gives the session back, after commands without parameters that turn off what its user has turned on.
func (l *Look) Close(undo ...string) {
	for _, method := range undo {
		l.Post(method, nil, nil)
	}
	l.scope.withLock(l.giveBack)
}

func (l *Look) giveBack() {
	s := l.scope
	l.onEvent = nil
	if _, attached := s.browser.sessions.Holder(l.ID); !attached {
		return
	}
	if s.ownTarget(l.key.pageID) == nil || len(s.watching.idleLooks[l.key]) >= maxIdleLooks {
		s.browser.detach(l.ID, "")
		return
	}
	s.watching.idleLooks[l.key] = append(s.watching.idleLooks[l.key], l)
}

func (l *Look) end() {
	close(l.gone)
	if t := l.scope.ownTarget(l.key.pageID); t != nil {
		delete(t.looks, l)
	}
	idle := l.scope.watching.idleLooks
	idle[l.key] = slices.DeleteFunc(idle[l.key], func(other *Look) bool { return other == l })
	if len(idle[l.key]) == 0 {
		delete(idle, l.key)
	}
}

// Visit gives f a session on one of the lease's pages or frames, for commands whose events do not matter.
func (s *Scope) Visit(ctx context.Context, targetID string, f func(cdp.Session) error) error {
	look, err := s.Look(ctx, targetID, "visit", nil)
	if err != nil {
		return err
	}
	defer look.Close()
	return f(look.Session)
}
