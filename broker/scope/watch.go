package scope

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Watch is the broker's own session on a page, frame or worker of a lease. No client sees it, and all features of
// the lease share it.
type Watch struct {
	cdp.Session
	Target ownership.Info // as it was when the session began
	Parent *Watch         // of a frame or a dedicated worker

	scope    *Scope
	target   *target
	kept     bool // it is a pauser's session upstream, which ends with it
	handlers []cdp.Handler
	onEnd    []func()
}

// OnEvent adds a handler for the session's events. Call it from a watcher or a handler.
func (w *Watch) OnEvent(handler cdp.Handler) { w.handlers = append(w.handlers, handler) }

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
		if s.watchers = append(s.watchers, watcher); len(s.watchers) == 1 {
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
	return s.browser.await(ctx, seen)
}

// Watches lists the sessions that watchers have been given and that have not ended. A handler may call it.
func (s *Scope) Watches() (all []*Watch) {
	for w := range s.watches.Range {
		all = append(all, w.(*Watch))
	}
	return all
}

func (s *Scope) watchTarget(t *target) {
	if len(s.watchers) == 0 || t.watched || !t.topLevel() || t.Type == "tab" || s.ending != nil {
		return
	}
	t.watched = true
	if kept := t.pauseForWatchers(); kept != nil {
		t.watch = s.addWatch(kept.SessionID, t, nil)
		t.watch.kept = true
		t.watch.OnEnd(kept.release)
		return
	}
	ready := t.wait()
	t.attach("", func(sessionID string) {
		defer ready()
		if sessionID != "" && t.scope != s {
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
	w := &Watch{Session: cdp.Session{Conn: s.browser.conn, ID: sessionID}, Target: t.Info, Parent: parent, scope: s, target: t}
	s.browser.sessions.Add(sessionID, parent.sessionID(), w)
	s.watches.Store(w, nil)
	for _, watcher := range s.watchers {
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
		attached := decode[attachment](m.Params)
		t := w.scope.childTarget(w.target, attached)
		if t == nil {
			w.scope.browser.dismiss(attached, w.ID, nil)
		} else if child := w.scope.addWatch(attached.SessionID, t, w); attached.Waiting {
			child.Post(resumeMethod, nil, nil)
		}
		return
	}
	for _, handler := range w.handlers {
		handler(m)
	}
}

func (w *Watch) detached() {
	w.scope.watches.Delete(w)
	for _, f := range w.onEnd {
		f()
	}
}

// Visit gives f a session on a page that no client uses, for commands whose events do not matter.
func (b *Browser) Visit(ctx context.Context, targetID string, f func(cdp.Session) error) error {
	var attached attachment
	// Attaching is quick, and giving up half way would leave the session open.
	params := cdp.Params{"targetId": targetID, "flatten": true}
	if err := b.root.Call(context.WithoutCancel(ctx), "Target.attachToTarget", params, &attached); err != nil {
		return err
	}
	defer b.detach(attached.SessionID, "")
	return f(cdp.Session{Conn: b.conn, ID: attached.SessionID})
}

// Listen opens a browser session of the broker's own, for as long as the browser lives. onEvent runs like a cdp.Handler.
func (b *Browser) Listen(ctx context.Context, onEvent func(cdp.Session, envelope.Message)) (cdp.Session, error) {
	l := &browserListener{cdp.Session{Conn: b.conn}, onEvent}
	if err := b.openSession(ctx, l, &l.ID); err != nil {
		return cdp.Session{}, err
	}
	return l.Session, nil
}

type browserListener struct {
	cdp.Session
	onEvent func(cdp.Session, envelope.Message)
}

func (l *browserListener) event(m envelope.Message) { l.onEvent(l.Session, m) }
func (l *browserListener) detached()                {}
