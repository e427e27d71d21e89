package scope

import (
	"encoding/json"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// target is one target of the browser, a lease's or not. Its id, type and context may be read without the lock.
type target struct {
	ownership.Info
	browser *Browser
	life    *recycle.Target // nil unless the broker made its context; fixed once a lease has it
	serial  uint64
	raw     json.RawMessage // the whole TargetInfo
	hidden  bool            // a warm page, a HiddenPage, or a frame of one
	closing bool
	crashed bool
	ended   bool // a shared worker that must not be attached to any more

	outlivesContext bool // a client's hidden page

	starting
	attaching int // sessions that the broker has asked for
	onSettled []func()

	leased
}

// leased is what a target has for as long as one lease has it.
type leased struct {
	published        json.RawMessage // as the lease's clients last heard it
	clients          int             // sessions of the lease's connections
	window           float64         // its id, once a client has asked
	scale            float64         // the device scale factor that a client has set
	watched          bool
	watch            *Watch // once watched has led to a session
	keepsPausersOn   bool
	recorded         *ownership.Write // of a borrowed tab
	dialogs          dialogs
	looks            map[*Look]struct{}
	networkListeners int  // sessions of clients
	withdrawn        bool // its end is being shown
	sharedByOwner    bool // so it is never closed
}

// scope is the lease that has the target, if any.
func (t *target) scope() *Scope { return t.browser.ledger.TargetOwner(t.ID) }

// isBrokers reports whether a lease has the target, or it is in a context of the broker's.
func (t *target) isBrokers() bool { return t.scope() != nil || t.browser.contexts[t.Context] != nil }

// observe records a target, whichever event tells of it first.
func (b *Browser) observe(raw json.RawMessage) *target {
	info := envelope.Read[ownership.Info](raw)
	if t := b.targets[info.ID]; t != nil {
		return t
	}
	b.observed++
	t := &target{Info: info, browser: b, serial: b.observed, raw: raw}
	b.targets[t.ID] = t
	s := b.ledger.Observe(info)
	if in := b.contexts[t.Context]; in != nil {
		var tab *recycle.Target
		if twin := b.targets[b.ledger.Twin(t.ID)]; twin != nil {
			tab = twin.life
		}
		t.life = in.life.AddTarget(info, tab)
	}
	switch {
	case s == nil:
		t.limitKept()
	case b.withhold(t):
	case t.startsByItself(s) && len(s.watching.watchers)+len(s.clients.attachers) > 0:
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
	return t.IsPage() && (t.Opener != "" || s.pending.pages == 0) || t.Type == sharedWorker
}

// claimPaused attaches after a round trip. By then the pausers have their sessions, which clients and watchers need.
func (s *Scope) claimPaused(t *target) {
	claimed, ready := s.own(t.ID), t.wait()
	s.browser.root.Post("Browser.getVersion", nil, func(envelope.Message) {
		if t.scope() == s && !t.ended {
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
		for attacher := range s.clients.attachers {
			attacher.autoAttachTo(t, true)
		}
	}
}

// own returns the target and its twin, unless the lease had them.
func (s *Scope) own(id string) (claimed []*target) {
	b := s.browser
	for _, id := range b.ledger.Claim(id, s) {
		t := b.targets[id]
		claimed = append(claimed, t)
		if s.options.Borrowed && t.IsPage() && !t.sharedByOwner && b.contexts[t.Context] == nil {
			b.recordTab(t)
		}
		s.announce(t)
	}
	s.pending.changed.Notify()
	if len(claimed) > 0 {
		s.enforceLimits(b.targets[id])
	}
	return claimed
}

func (b *Browser) targetChanged(raw json.RawMessage) {
	info := envelope.Read[ownership.Info](raw)
	if t := b.targets[info.ID]; t != nil {
		t.URL, t.Subtype, t.raw = info.URL, info.Subtype, raw
		t.republish()
	}
}

func (b *Browser) targetCrashed(m envelope.Message) {
	t := b.targets[envelope.Read[ownership.Info](m.Params).ID]
	if t == nil {
		return
	}
	t.crashed = true
	if s := t.scope(); s != nil {
		b.blame.assign(s, s.options.End)
		s.publish(t, m.Method, m.Params)
	} else if kept := t.shelved(); kept != nil {
		b.blame.assign(kept, func(lease.End) {})
	}
	t.life.Crashed()
}

// shelved returns the target's context, if that is on the shelf.
func (t *target) shelved() *recycle.Context {
	if in := t.browser.contexts[t.Context]; in != nil && in.life.IsShelved() {
		return in.life
	}
	return nil
}

func (b *Browser) targetDestroyed(id string) {
	t := b.targets[id]
	if t == nil {
		return
	}
	delete(b.targets, id)
	t.life.Destroyed()
	b.forgetWorkerSessions(t)
	if t.scope() != nil {
		t.scope().publish(t, "Target.targetDestroyed", envelope.Marshal(map[string]string{"targetId": id}))
		t.disown()
	}
	t.endLingering()
	if b.config.Journal != nil {
		b.config.Journal.Erase(id)
	}
	b.ledger.Forget(id)
}

// disown takes the target from its lease.
func (t *target) disown() {
	s, b := t.scope(), t.browser
	b.ledger.Disown(t.ID)
	if !t.isBrokers() {
		t.endLingering()
	}
	t.releasePausers()
	b.bodies.Free(t.ID)
	t.leased = leased{}
	s.pending.changed.Notify()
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
		done(envelope.Read[attachment](reply.Result).SessionID)
		t.attaching--
		if t.attaching == 0 {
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
