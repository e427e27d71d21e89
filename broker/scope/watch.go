package scope

import (
	"context"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// watching is what features look at in one lease.
type watching struct {
	watchers      []func(*Watch)
	watches       sync.Map // a set of *Watch, which needs no lock
	dialogKeepers int
	idleLooks     map[lookKey][]*Look
}

// Watch is the broker's own session on a page, frame or worker of a lease. No client sees it, and all features of
// the lease share it.
type Watch struct {
	cdp.Session
	Target ownership.Info // as it was when the session began
	Parent *Watch         // of a frame or a dedicated worker

	scope                   *Scope
	target                  *target
	pause                   *pause // if it is a pauser's session upstream, which ends with it
	hearsPage, hearsNetwork bool
	handlers                []cdp.Handler
	onEnd                   []func()

	interceptions interceptions
}

// LocalError applies the hook of that name to what the session has heard. It needs no lock.
func (w *Watch) LocalError(text, url string) string {
	if hook := w.scope.localError.Load(); hook != nil && strings.Contains(text, "net::ERR_") {
		return (*hook)(text, url)
	}
	return text
}

// OnEvent adds a handler for the session's events. Call it from a watcher or a handler.
func (w *Watch) OnEvent(handler cdp.Handler) { w.handlers = append(w.handlers, handler) }

// EnablePage turns the Page domain on, which scripts for new documents need too. Call it from a watcher or a handler.
func (w *Watch) EnablePage() {
	if !w.hearsPage {
		w.hearsPage = true
		w.Post("Page.enable", nil, nil)
	}
}

// EnableNetwork turns the Network domain on. With nil params it keeps no bodies, and leaves the settings of an earlier
// call. Call it from a watcher or a handler.
func (w *Watch) EnableNetwork(params cdp.Params) {
	if params == nil && w.hearsNetwork {
		return
	}
	if params == nil {
		params = cdp.Params{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1}
	}
	w.hearsNetwork = true
	w.Post("Network.enable", params, nil)
}

// OnEnd adds a function for the session's end. Call it from a watcher or a handler.
func (w *Watch) OnEnd(f func()) { w.onEnd = append(w.onEnd, f) }

// Watch calls watcher for each page, frame and worker that the lease has or gets. What it posts reaches a new
// target before that starts. It runs like a cdp.Handler, so it may only post.
// Watch returns when the targets that exist have been seen. A lease that nobody watches pays nothing.
func (s *Scope) Watch(ctx context.Context, watcher func(*Watch)) error {
	seen := make(chan error, 1)
	err := s.locked(func() error {
		if s.ending != nil {
			return *s.ending
		}
		s.watching.watchers = append(s.watching.watchers, watcher)
		if len(s.watching.watchers) == 1 {
			s.browser.forWatchers.want(+1)
		}
		for _, w := range s.Watches() {
			watcher(w)
		}
		targets := s.ownTargets()
		for _, t := range targets {
			s.watchTarget(t)
		}
		whenSettled(targets, func() { seen <- nil })
		return nil
	})
	if err != nil {
		return err
	}
	return s.browser.conn.Await(ctx, seen)
}

// Watches lists the sessions that watchers have been given and that have not ended. A handler may call it.
func (s *Scope) Watches() (all []*Watch) {
	for w := range s.watching.watches.Range {
		all = append(all, w.(*Watch))
	}
	return all
}

func (s *Scope) watchTarget(t *target) {
	if len(s.watching.watchers) == 0 || t.watched || !t.topLevel() || t.Type == "tab" || s.ending != nil {
		return
	}
	t.watched = true
	if kept := t.pauseForWatchers(); kept != nil {
		t.watch = s.addWatch(kept.SessionID, t, nil)
		t.watch.pause = kept
		t.watch.OnEnd(kept.release)
		return
	}
	ready := t.wait()
	t.attach("", func(sessionID string) {
		defer ready()
		if sessionID != "" && t.scope() != s {
			s.browser.detach(sessionID, "")
		} else if sessionID != "" {
			t.watch = s.addWatch(sessionID, t, nil)
		}
	})
}

// Shared workers are watched from the top, not through each of their pages.
var watchChildren = envelope.Marshal(cdp.Params{
	"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true,
	"filter": []cdp.Params{{"type": "iframe"}, {"type": "worker"}},
})

func (s *Scope) addWatch(sessionID string, t *target, parent *Watch) *Watch {
	session := cdp.Session{Conn: s.browser.conn, ID: sessionID}
	w := &Watch{Session: session, Target: t.Info, Parent: parent, scope: s, target: t}
	w.interceptions.byFeature = map[string]*Interception{}
	s.browser.sessions.Add(sessionID, parent.sessionID(), w)
	s.watching.watches.Store(w, nil)
	for _, watcher := range s.watching.watchers {
		watcher(w)
	}
	w.Post("Target.setAutoAttach", watchChildren, nil)
	return w
}

func (w *Watch) sessionID() string {
	if w == nil {
		return ""
	}
	return w.ID
}

func (w *Watch) event(m envelope.Message) {
	if m.Method == "Target.attachedToTarget" {
		attached := envelope.Read[attachment](m.Params)
		t := w.scope.childTarget(w.target, attached)
		if t == nil {
			w.scope.browser.dismiss(attached, w.ID, nil)
		} else if child := w.scope.addWatch(attached.SessionID, t, w); attached.Waiting {
			child.Post(resumeMethod, nil, nil)
		}
		return
	}
	w.target.followDialogs(m)
	for _, handler := range w.handlers {
		handler(m)
	}
}

func (w *Watch) detached() {
	w.scope.watching.watches.Delete(w)
	for _, f := range w.onEnd {
		f()
	}
}

// Top is the watch on the page that the target is in.
func (w *Watch) Top() *Watch {
	for w.Parent != nil {
		w = w.Parent
	}
	return w
}
