package scope

import (
	"cmp"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// withdrawn is a session that has ended for its client or feature, and not yet upstream.
type withdrawn struct {
	id, parent string
	depth      int
	target     *target
}

// withdraw tells the lease's clients and features that targets have gone, as Chrome would, and hides the page that is
// kept. Until leave, their sessions hold back the requests that they have paused, and recycling hears their events.
func (s *Scope) withdraw(targets []*target, kept *recycle.Target) (leave func()) {
	b := s.browser
	for _, t := range targets {
		t.withdrawn = true
	}
	sessions := slices.Concat(s.withdrawClients(), s.withdrawOwn(targets))
	slices.SortStableFunc(sessions, func(a, b withdrawn) int { return a.depth - b.depth })
	for _, each := range sessions {
		b.dropSession(each.id)
	}
	for _, each := range sessions {
		b.sessions.Add(each.id, each.parent, &ownSession{onEvent: each.target.life.Hear})
	}
	for _, t := range slices.Backward(targets) {
		s.publish(t, "Target.targetDestroyed", envelope.Marshal(cdp.Params{"targetId": t.ID}))
		t.disown()
	}
	b.targets[kept.ID()].hidden = true
	return func() {
		for _, each := range slices.Backward(sessions) {
			b.detach(each.id, each.parent)
		}
	}
}

// withdrawClients tells the clients of the end of their sessions on withdrawn targets, and lists those.
func (s *Scope) withdrawClients() (sessions []withdrawn) {
	var ended []*session
	for c := range s.clients.connections {
		for _, each := range c.sessions {
			if each.target != nil && each.target.withdrawn {
				ended = append(ended, each)
			}
		}
	}
	slices.SortFunc(ended, func(a, b *session) int { return b.depth() - a.depth() })
	for _, each := range ended {
		if each.target.page().IsPage() {
			each.emit("Inspector.detached", envelope.Marshal(cdp.Params{"reason": "Render process gone."}))
		}
		detached := cdp.Params{"sessionId": each.id, "targetId": each.target.ID}
		each.parent.emit("Target.detachedFromTarget", envelope.Marshal(detached))
		parent := cmp.Or(each.pause.holdOn(), each.parent.id)
		sessions = append(sessions, withdrawn{each.id, parent, each.depth(), each.target})
	}
	return sessions
}

// withdrawOwn lists the sessions that features have on withdrawn targets.
func (s *Scope) withdrawOwn(targets []*target) (sessions []withdrawn) {
	for _, w := range s.Watches() {
		if w.target.withdrawn {
			parent := cmp.Or(w.pause.holdOn(), w.Parent.sessionID())
			sessions = append(sessions, withdrawn{w.ID, parent, w.depth(), w.target})
		}
	}
	for _, t := range targets {
		for look := range t.looks {
			sessions = append(sessions, withdrawn{id: look.ID, target: t})
		}
	}
	return sessions
}

// holdOn keeps a pauser's session from ending with its keeper, and returns the pauser's id. p may be nil.
func (p *pause) holdOn() (parent string) {
	if p == nil {
		return ""
	}
	p.left = true
	return p.by.ID
}

func (s *session) depth() int {
	if s.parent == nil {
		return 0
	}
	return 1 + s.parent.depth()
}

func (w *Watch) depth() int {
	if w == nil {
		return 0
	}
	return 1 + w.Parent.depth()
}
