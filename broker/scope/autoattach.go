package scope

import (
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Browser-level auto-attach covers the whole browser, and each session that has it on slows every new page. So it is
// emulated. When a lease gains a target, the broker attaches each client that wants it, through that client's own
// browser session. Meanwhile a pauser keeps the target from starting.

// autoAttach is what one browser session of a client has asked for.
type autoAttach struct {
	filter  cdp.Filter
	wait    bool
	targets map[string]*autoSession
	// Chrome tells of a new target in the order in which auto-attach and discovery were turned on. Ferrum counts on that.
	first       bool
	unannounced map[*target]struct{}
}

func (a *autoAttach) wants(t *target) bool { return t.topLevel() && a.filter.Allows(t.Type) }

// autoSession is a session that a client gets unasked.
type autoSession struct {
	id    string // empty until it is attached
	ready func() // set if the client is to resume the target
}

func setAutoAttach(c *Command) error {
	on, wait, wanted := c.Params.Bool("autoAttach"), c.Params.Bool("waitForDebuggerOnStart"), cdp.ReadFilter(c.Params)
	switch {
	case !c.Params.Has("autoAttach"):
		return missing("autoAttach")
	case on && !c.Params.Bool("flatten"):
		return errNotFlat
	case !c.OnBrowser():
		return nil
	case on && wanted.Allows("tab") && wanted.Allows("page"):
		return envelope.Errorf(envelope.CodeInvalidParams,
			`Filter should not simultaneously allow "tab" and "page", page targets are attached via tab targets`)
	}
	return c.locked(func() error {
		if !on {
			c.session.stopAutoAttach(true)
			c.Params = envelope.ParseObject([]byte(`{"autoAttach":false,"waitForDebuggerOnStart":false,"flatten":true}`))
			return nil // the browser's reply comes after its events for the sessions that end
		}
		c.session.startAutoAttach(wanted, wait)
		targets := c.scope.ownTargets()
		for _, t := range targets {
			c.session.autoAttachTo(t, false)
		}
		c.taken = true
		whenSettled(targets, func() { c.reply(envelope.Message{}) })
		return nil
	})
}

func (s *session) startAutoAttach(wanted cdp.Filter, wait bool) {
	if s.auto == nil {
		s.auto = &autoAttach{targets: map[string]*autoSession{}, unannounced: map[*target]struct{}{}}
		s.scope.clients.attachers[s] = struct{}{}
	}
	s.auto.filter = wanted
	s.setWaiting(wait)
}

func (s *session) setWaiting(wait bool) {
	if wait && !s.auto.wait {
		s.scope.browser.main.want(+1)
	} else if !wait && s.auto.wait {
		s.scope.browser.main.want(-1)
	}
	s.auto.wait = wait
}

func (s *session) stopAutoAttach(detach bool) {
	if s.auto == nil {
		return
	}
	for _, child := range s.auto.targets {
		if child.ready != nil {
			child.ready()
		}
		if detach && child.id != "" {
			s.connection.sessions[child.id].leave(nil)
		}
	}
	for t := range s.auto.unannounced {
		s.announceLate(t)
	}
	s.setWaiting(false)
	s.auto = nil
	delete(s.scope.clients.attachers, s)
}

func (s *session) autoAttachTo(t *target, isNew bool) {
	auto := s.auto
	if !auto.wants(t) || auto.targets[t.ID] != nil || s.scope.ending != nil {
		return
	}
	child := &autoSession{}
	auto.targets[t.ID] = child
	if auto.wait && isNew {
		child.ready = t.page().wait()
	}
	// With several clients, the session that pauses a popup has to wait for them all.
	mayTake := child.ready != nil && len(s.scope.clients.attachers) == 1 || t.Type == sharedWorker
	if mayTake && s.takePause(t) {
		return
	}
	t.attach(s.id, func(sessionID string) {
		if sessionID == "" {
			auto.drop(t.ID)
			s.announceLate(t)
		}
	})
}

// takePause makes the session that pauses a target a child of this one.
func (s *session) takePause(t *target) bool {
	kept := t.pauseForClient()
	if kept == nil {
		return false
	}
	s.childAttached(envelope.Message{Method: "Target.attachedToTarget", Params: envelope.Marshal(kept.attachment)})
	child := s.connection.sessions[kept.SessionID]
	child.pause = kept
	child.whenDetached(kept.release)
	return true
}

// drop forgets the session on a target, which then need not wait for it.
func (a *autoAttach) drop(targetID string) {
	if child := a.targets[targetID]; child != nil && child.ready != nil {
		child.ready()
	}
	delete(a.targets, targetID)
}

// resume passes the command on first, so that all the client has sent arrives before the target starts.
func resume(c *Command) error {
	c.afterSend = func() {
		if auto := c.session.origin; auto != nil && auto.ready != nil {
			c.session.target.resumedOn = c.session.id
			auto.ready()
		}
	}
	return c.locked(func() error {
		if !c.session.isSecondOnWorker() {
			return nil
		}
		defer c.session.leave(nil) // which lets the worker's script load too
		return c.answer(nil)
	})
}

// isSecondOnWorker tells a page's session on a new service worker, if its client also has a browser-level one. Such
// clients resume it and leave. Upstream it is the older one, so the worker would start before it has read what the
// other has set up.
func (s *session) isSecondOnWorker() bool {
	if s.target == nil || s.target.Type != "service_worker" || s.parent == nil || s.parent.target == nil {
		return false
	}
	for attacher := range s.scope.clients.attachers {
		if own := attacher.auto.targets[s.target.ID]; attacher.connection == s.connection && own != nil && own.ready != nil {
			return s.unused.Load()
		}
	}
	return false
}
