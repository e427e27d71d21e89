package scope

import (
	"encoding/json"

	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// target is one target of the browser, a lease's or not. Its id, type and context may be read without the lock.
type target struct {
	ownership.Info
	browser   *Browser
	raw       json.RawMessage // the whole TargetInfo
	published json.RawMessage // as the lease's clients last heard it
	scope     *Scope          // its owner in the ledger
	hidden    bool            // a HiddenPage, or a frame of one
	loose     bool            // a client's hidden page, which does not go with its context
	closing   bool
	crashed   bool
	ended     bool    // a shared worker that must not be attached to any more
	clients   int     // sessions of the lease's connections
	window    float64 // its id, once a client has asked
	scale     float64 // the device scale factor that a client has set

	pauses         []*pause // while they keep the target from starting
	stays          []*pause // afterwards
	keepsPausersOn bool
	waiters        int    // who must be ready before it starts
	resumedOn      string // the session of the last of them, if that is a client
	attaching      int    // sessions that the broker has asked for
	onSettled      []func()
	watched        bool
	watch          *Watch // once watched has led to a session
	bodies         *bodyStore
	recorded       *ownership.Write // of a borrowed tab
	lent           bool             // a tab of the owner's, which is never closed
}

// observe records a target, whichever event tells of it first.
func (b *Browser) observe(raw json.RawMessage) *target {
	info := decode[ownership.Info](raw)
	if t := b.targets[info.ID]; t != nil {
		return t
	}
	t := &target{Info: info, browser: b, raw: raw}
	b.targets[t.ID] = t
	switch s := b.ledger.Observe(info); {
	case s == nil || b.withhold(t):
	case t.startsByItself(s) && len(s.watchers)+len(s.attachers) > 0:
		s.claimPaused(t)
	default:
		s.claim(t.ID)
	}
	return t
}

// claim makes a target the lease's, and shows it to the lease's clients and watchers.
func (s *Scope) claim(id string) { s.attachAll(s.own(id)) }

// startsByItself reports whether a new target of a lease's is a popup or a shared worker.
func (t *target) startsByItself(s *Scope) bool {
	return t.IsPage() && (t.Opener != "" || s.newPages == 0) || t.Type == sharedWorker
}

// claimPaused attaches after a round trip. By then the pausers have their sessions, which clients and watchers need.
func (s *Scope) claimPaused(t *target) {
	claimed, ready := s.own(t.ID), t.wait()
	s.browser.root.Post("Browser.getVersion", nil, func(envelope.Message) {
		if t.scope == s && !t.ended {
			s.attachAll(claimed)
		}
		ready()
	})
}

// attachAll gives new targets the sessions of those who want them, the watchers first.
func (s *Scope) attachAll(targets []*target) {
	for _, t := range targets {
		s.watchTarget(t)
	}
	for _, t := range targets {
		for attacher := range s.attachers {
			attacher.autoAttachTo(t, true)
		}
	}
}

// own returns the target and its twin, unless the lease had them.
func (s *Scope) own(id string) (claimed []*target) {
	b := s.browser
	for _, id := range b.ledger.Claim(id, s) {
		t := b.targets[id]
		t.scope, claimed = s, append(claimed, t)
		if s.options.Borrowed && t.IsPage() && !t.lent && b.contexts[t.Context] == nil {
			b.recordTab(t)
		}
		s.announce(t)
	}
	s.notify()
	if len(claimed) > 0 && s != b.spares {
		s.enforceLimits(b.targets[id])
	}
	return claimed
}

func (b *Browser) targetChanged(raw json.RawMessage) {
	info := decode[ownership.Info](raw)
	if t := b.targets[info.ID]; t != nil {
		t.URL, t.Subtype, t.raw = info.URL, info.Subtype, raw
		t.republish()
	}
}

func (b *Browser) targetCrashed(m envelope.Message) {
	if t := b.targets[decode[ownership.Info](m.Params).ID]; t != nil && t.scope != nil {
		t.crashed = true
		b.blame.assign(t.scope)
		t.scope.publish(t, m.Method, m.Params)
	}
}

func (b *Browser) targetDestroyed(id string) {
	t := b.targets[id]
	if t == nil {
		return
	}
	delete(b.targets, id)
	b.forgetWorkerSessions(t)
	if t.scope != nil {
		t.scope.publish(t, "Target.targetDestroyed", envelope.Marshal(map[string]string{"targetId": id}))
		t.disown()
	}
	if b.config.Journal != nil {
		b.config.Journal.Erase(id)
	}
	b.ledger.Forget(id)
}

func (t *target) disown() {
	s := t.scope
	t.scope = nil
	t.endStays()
	t.releasePausers()
	t.endBodies()
	t.browser.ledger.Disown(t.ID)
	s.notify()
}

// topLevel reports whether browser-level auto-attach covers the target. The others are reached through their page.
func (t *target) topLevel() bool { return t.IsPage() || t.Type == "tab" || t.IsSharedWorker() }

// page is the document of a tab, and otherwise the target itself.
func (t *target) page() *target {
	if twin := t.browser.targets[t.browser.ledger.Twin(t.ID)]; twin != nil && t.Type == "tab" {
		return twin
	}
	return t
}

// attach opens a session on the target through another, and counts it until the reply is handled.
func (t *target) attach(via string, done func(sessionID string)) {
	if t.ended {
		done("")
		return
	}
	t.attaching++
	params := map[string]any{"targetId": t.ID, "flatten": true}
	t.browser.conn.Post(via, "Target.attachToTarget", params, func(reply envelope.Message) {
		done(decode[attachment](reply.Result).SessionID)
		if t.attaching--; t.attaching == 0 {
			settled := t.onSettled
			t.onSettled = nil
			for _, f := range settled {
				f()
			}
		}
	})
}

// whenSettled calls f once the sessions that the broker asked for on these targets are there.
func whenSettled(targets []*target, f func()) {
	for i, t := range targets {
		if t.attaching > 0 {
			t.onSettled = append(t.onSettled, func() { whenSettled(targets[i+1:], f) })
			return
		}
	}
	f()
}
