package scope

import (
	"context"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Browser-level auto-attach covers the whole browser, and each session that has it on slows every new page. So it is
// emulated. When a lease gains a target, the broker attaches each client that wants it, through that client's own
// browser session. Meanwhile the pauser keeps the target from starting.

// pauser is the one session with real auto-attach. It is on only while someone needs new targets to wait.
//
// It pauses pages and never tabs, since resuming a tab does not resume a popup in it. A client that waits for a tab
// holds back the tab's page instead.
type pauser struct {
	browser *Browser
	id      string
	wanted  int

	borrowing int                  // createTarget commands in flight for the default context, or for a HiddenPage
	unclaimed map[*target]struct{} // paused while they may be the result of one
}

func (b *Browser) startPauser(ctx context.Context) error {
	return b.exchange(ctx, "", "Target.attachToBrowserTarget", nil, func(reply envelope.Message) error {
		var attached attachment
		if err := reply.Decode(&attached); err != nil {
			return err
		}
		b.pauser = pauser{browser: b, id: attached.SessionID, unclaimed: map[*target]struct{}{}}
		b.sessions.Add(attached.SessionID, "", &b.pauser)
		return nil
	})
}

func (p *pauser) want(change int) {
	was := p.wanted > 0
	p.wanted += change
	if on := p.wanted > 0; on != was {
		params := cdp.Params{"autoAttach": on, "waitForDebuggerOnStart": on, "flatten": true}
		p.browser.conn.Post(p.id, "Target.setAutoAttach", params, nil)
	}
}

// dismiss stays on meanwhile, because turning off would end the session before the target has heard.
func (p *pauser) dismiss(attached attachment) {
	if !attached.Waiting || p.wanted == 0 {
		p.browser.dismiss(attached, p.id, nil)
		return
	}
	p.want(+1)
	p.browser.dismiss(attached, p.id, func() { p.want(-1) })
}

func (p *pauser) detached() {}

func (p *pauser) event(m envelope.Message) {
	if m.Method != "Target.attachedToTarget" {
		return
	}
	attached := decode[attachment](m.Params)
	t := p.browser.observe(attached.Info)
	if !attached.Waiting || t.pause != nil {
		p.dismiss(attached)
		return
	}
	t.pause = &attached
	if t.scope == nil && p.borrowing > 0 {
		p.unclaimed[t] = struct{}{}
		return
	}
	t.startIfReady()
}

// borrowed follows the reply to a createTarget for the default context, which alone tells whose the new tab is.
func (p *pauser) borrowed() {
	p.borrowing--
	for t := range p.unclaimed {
		if t.scope != nil || p.borrowing == 0 {
			delete(p.unclaimed, t)
			t.startIfReady()
		}
	}
}

// wait keeps a new target from starting until ready is called, which may happen more than once.
func (t *target) wait() (ready func()) {
	t.waiters++
	return sync.OnceFunc(func() {
		t.waiters--
		t.startIfReady()
	})
}

func (t *target) startIfReady() {
	if t.pause == nil || t.waiters > 0 {
		return
	}
	pause := *t.pause
	t.pause = nil
	// A starting worker reads its sessions one after another, the pauser's first. So the resume has to come on the
	// session that has prepared it.
	if t.IsSharedWorker() && (t.resumed || t.watch != nil) {
		if pause.Waiting = false; !t.resumed {
			t.watch.Post(resumeMethod, nil, nil)
		}
	}
	t.browser.pauser.dismiss(pause)
}

// autoAttach is what one browser session of a client has asked for.
type autoAttach struct {
	filter  filter
	wait    bool
	targets map[string]*autoSession
}

// autoSession is a session that a client gets unasked.
type autoSession struct {
	id    string // empty until it is attached
	ready func() // set if the client is to resume the target
}

func setAutoAttach(c *Command) error {
	on, wait, wanted := c.Params.Bool("autoAttach"), c.Params.Bool("waitForDebuggerOnStart"), readFilter(c.Params)
	switch {
	case !c.Params.Has("autoAttach"):
		return missing("autoAttach")
	case on && !c.Params.Bool("flatten"):
		return errNotFlat
	case !c.OnBrowser():
		return nil
	case on && wanted.allows("tab") && wanted.allows("page"):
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

func (s *session) startAutoAttach(wanted filter, wait bool) {
	if s.auto == nil {
		s.auto = &autoAttach{targets: map[string]*autoSession{}}
		s.scope.attachers[s] = struct{}{}
	}
	s.auto.filter = wanted
	s.setWaiting(wait)
}

func (s *session) setWaiting(wait bool) {
	if wait && !s.auto.wait {
		s.scope.browser.pauser.want(+1)
	} else if !wait && s.auto.wait {
		s.scope.browser.pauser.want(-1)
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
			s.scope.browser.detach(child.id, s.id)
		}
	}
	s.setWaiting(false)
	s.auto = nil
	delete(s.scope.attachers, s)
}

func (s *session) autoAttachTo(t *target, isNew bool) {
	auto := s.auto
	if !t.topLevel() || !auto.filter.allows(t.Type) || auto.targets[t.ID] != nil || s.scope.ending != nil {
		return
	}
	child := &autoSession{}
	if auto.targets[t.ID] = child; auto.wait && isNew {
		child.ready = t.page().wait()
	}
	t.attach(s.id, func(sessionID string) {
		if sessionID == "" {
			auto.drop(t.ID)
		}
	})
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
			c.session.target.resumed = true
			auto.ready()
		}
	}
	return nil
}
