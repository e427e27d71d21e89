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

// Looks lends out sessions of the broker's own on a lease's pages. Unlike a Watch, each has one user at a time. One
// that is given back stays attached for the next, since a session that leaves a page takes settings of the other
// sessions with it: a page that a client has made offline would go online.
type Looks struct {
	*Scope

	// Guarded by the browser's lock.
	idle     map[lookKey][]*Look
	disposed bool
}

type lookKey struct{ pageID, purpose string }

// maxIdleLooks bounds the sessions that a burst of requests leaves on a page.
const maxIdleLooks = 8

// NewLooks is for a lease that has not been granted yet.
func (s *Scope) NewLooks() *Looks {
	looks := &Looks{Scope: s}
	s.Use(Hooks{Disposed: func() {
		s.Locked(func() {
			looks.disposed = true
			for _, idle := range looks.idle {
				for _, look := range idle {
					s.browser.detach(look.ID, "")
				}
			}
		})
	}})
	return looks
}

// Look is one such session.
type Look struct {
	cdp.Session
	looks   *Looks
	key     lookKey
	onEvent cdp.Handler // guarded by the browser's lock
	gone    chan struct{}
}

// Look gives a session on a page, also in the final hooks. It has only been used for the same purpose, whose last
// events may still arrive. onEvent may be nil. Close must follow.
func (all *Looks) Look(ctx context.Context, pageID, purpose string, onEvent cdp.Handler) (look *Look, err error) {
	b, key := all.browser, lookKey{pageID, purpose}
	err = all.locked(func() error {
		if all.ownTarget(pageID) == nil {
			return ErrNoPage
		}
		if idle := all.idle[key]; len(idle) > 0 {
			look, all.idle[key] = idle[0], idle[1:]
			look.onEvent = onEvent
		}
		return nil
	})
	if look != nil || err != nil {
		return look, err
	}
	look = &Look{Session: cdp.Session{Conn: b.conn}, looks: all, key: key, onEvent: onEvent, gone: make(chan struct{})}
	abandoned := false
	err = b.exchange(ctx, "", "Target.attachToTarget", cdp.Params{"targetId": pageID, "flatten": true},
		func(reply envelope.Message) error {
			if look.ID = decode[attachment](reply.Result).SessionID; look.ID == "" {
				return ErrNoPage
			}
			if b.sessions.Add(look.ID, "", look); abandoned {
				look.giveBack()
			}
			return nil
		})
	if err == nil {
		return look, nil
	}
	return nil, all.locked(func() error {
		if abandoned = true; look.ID != "" {
			look.giveBack()
		}
		return err
	})
}

// Gone is closed when the session has ended, as it does with its page.
func (l *Look) Gone() <-chan struct{} { return l.gone }

// Close gives the session back, after commands without parameters that turn off what its user has turned on.
func (l *Look) Close(undo ...string) {
	for _, method := range undo {
		l.Post(method, nil, nil)
	}
	l.looks.Locked(l.giveBack)
}

func (l *Look) giveBack() {
	all := l.looks
	l.onEvent = nil
	if _, attached := all.browser.sessions.Holder(l.ID); !attached {
		return
	}
	if all.disposed || len(all.idle[l.key]) >= maxIdleLooks {
		all.browser.detach(l.ID, "")
		return
	}
	if all.idle == nil {
		all.idle = map[lookKey][]*Look{}
	}
	all.idle[l.key] = append(all.idle[l.key], l)
}

func (l *Look) detached() {
	close(l.gone)
	if idle := slices.DeleteFunc(l.looks.idle[l.key], func(other *Look) bool { return other == l }); len(idle) > 0 {
		l.looks.idle[l.key] = idle
	} else {
		delete(l.looks.idle, l.key)
	}
}

func (l *Look) event(m envelope.Message) {
	if l.onEvent != nil {
		l.onEvent(m)
	}
}
