package scope

import (
	"context"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// pauser is a session with real auto-attach. It is on while someone needs new targets to wait, and then until it has
// left the pages of leases and warm contexts. A client and the watchers may each need to keep the session that pauses a
// target, so a browser has three:
//
//	main        pauses all, and is on whenever another is. Clients take its popups, and watchers its shared workers.
//	forWatchers gives them their session on a popup.
//	forWorkers  gives a client its session on a shared worker. It goes on and off with main.
//
// It pauses pages and never tabs, since resuming a tab does not resume a popup in it. A client that waits for a tab
// holds back the tab's page instead.
type pauser struct {
	ownSession
	browser    *Browser
	filter     cdp.Filter
	wanted     int
	turningOff int // commands in flight, each of which ends all of its sessions
}

func (b *Browser) openPausers(ctx context.Context) error {
	b.main.filter = cdp.DefaultFilter
	b.forWatchers.filter = slices.Concat(cdp.Filter{{Type: sharedWorker, Exclude: true}}, cdp.DefaultFilter)
	b.forWorkers.filter = cdp.Filter{{Type: sharedWorker}}
	for _, p := range []*pauser{&b.main, &b.forWatchers, &b.forWorkers} {
		p.browser, p.onEvent = b, p.hear
		if err := b.attachOwn(ctx, "", &p.ownSession); err != nil {
			return err
		}
	}
	return nil
}

// starting is what keeps a new target from running.
type starting struct {
	pauses    []*pause
	lingering []*pause // those that stay on it afterwards
	waiters   int      // who must be ready first
	resumedOn string   // the session of the last of them, if that is a client
}

// pause is a pauser's session on a target. It keeps the pauser on, unless it came too late.
type pause struct {
	attachment
	by     *pauser
	target *target
	doomed bool // the pauser was turning off already
	kept   bool // by a client or a watch
	left   bool // after it was kept
}

func (p *pauser) want(change int) {
	b := p.browser
	if p == &b.forWorkers {
		b.main.want(change)
		return
	}
	was := p.wanted > 0
	p.wanted += change
	// Chrome holds every new popup and shared worker while any pauser is on, and only main is there to let all go.
	switch on := p.wanted > 0; {
	case on == was:
	case on && p == &b.main:
		p.turnOn()
		b.forWorkers.turnOn()
	case on:
		b.main.want(+1)
		p.turnOn()
	case p == &b.main:
		b.forWorkers.turnOff()
		p.turnOff()
	default:
		p.turnOff()
		b.main.want(-1)
	}
}

func (p *pauser) turnOn() {
	p.want(+1) // until its sessions on the targets that exist have come, which keep it on
	params := cdp.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": p.filter}
	p.Post("Target.setAutoAttach", params, func(envelope.Message) { p.want(-1) })
}

func (p *pauser) turnOff() {
	p.turningOff++
	params := cdp.Params{"autoAttach": false, "waitForDebuggerOnStart": false, "flatten": true}
	p.Post("Target.setAutoAttach", params, func(envelope.Message) { p.turningOff-- })
}

func (p *pauser) hear(m envelope.Message) {
	switch attached := envelope.Read[attachment](m.Params); m.Method {
	case "Target.attachedToTarget":
		p.attached(attached)
	case "Target.detachedFromTarget":
		holder, _ := p.browser.sessions.Holder(attached.SessionID)
		if client, ok := holder.(*session); ok {
			client.parent.event(m)
		}
	}
}

func (p *pauser) attached(attached attachment) {
	b := p.browser
	t := b.observe(attached.Info)
	session := &pause{attachment: attached, by: p, target: t, doomed: p.turningOff > 0}
	if !session.doomed {
		p.want(+1)
	}
	if !attached.Waiting {
		session.end()
		return
	}
	t.pauses = append(t.pauses, session)
	if t.scope() == nil && b.awaited > 0 {
		b.unclaimed[t] = struct{}{}
		return
	}
	t.startIfReady()
}

// pauseForClient and pauseForWatchers are keep on the right pauser. A starting worker reads its sessions in the order
// of their pausers, and the watchers must come before a client's resume.
func (t *target) pauseForClient() *pause {
	if t.Type == sharedWorker {
		return t.browser.forWorkers.keep(t)
	}
	return t.browser.main.keep(t)
}

func (t *target) pauseForWatchers() *pause {
	if t.Type == sharedWorker {
		return t.browser.main.keep(t)
	}
	return t.browser.forWatchers.keep(t)
}

// keep gives away the pauser's session on a popup or a shared worker, or returns nil. During a popup's first
// navigation, Chrome passes the page only the commands of a session that pauses it: those of any other would come after
// the first script. release must follow.
func (p *pauser) keep(t *target) *pause {
	i := slices.IndexFunc(t.pauses, func(own *pause) bool { return own.by == p && !own.kept && !own.doomed })
	if i < 0 || !t.IsPage() && t.Type != sharedWorker {
		return nil
	}
	t.pauses[i].kept = true
	return t.pauses[i]
}

// leave ends a session that was kept. done may be nil.
func (p *pause) leave(done cdp.Handler) {
	conn := p.by.browser.conn
	p.left = true
	if slices.Contains(p.target.pauses, p) {
		conn.Post(p.SessionID, resumeMethod, nil, nil) // or its navigation would be held for ever
	}
	p.by.Post("Target.detachFromTarget", cdp.Params{"sessionId": p.SessionID}, done)
}

// release is for when the keeper's own session has ended, which Chrome may not know: this one hangs from the pauser.
func (p *pause) release() {
	if !p.left {
		p.leave(nil)
	}
	p.by.want(-1)
}

// awaitedCame follows the reply to a createTarget that alone tells whose the new page is.
func (b *Browser) awaitedCame() {
	b.awaited--
	for t := range b.unclaimed {
		if t.scope() != nil || b.awaited == 0 {
			delete(b.unclaimed, t)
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
	if len(t.pauses) == 0 || t.waiters > 0 {
		return
	}
	pauses, lead := t.pauses, t.resumedOn
	t.pauses = nil
	if lead == "" {
		lead = t.watch.sessionID()
	}
	endAll := func(envelope.Message) {
		for _, p := range pauses {
			p.end()
		}
	}
	// A starting worker reads its sessions one after another, the pausers' first. So the first resume has to come on
	// the session that has prepared it.
	switch {
	case lead == "" || !t.IsSharedWorker():
		endAll(envelope.Message{})
	case t.Type == sharedWorker: // which then waits for a resume on each of the others, and may miss that one has left
		t.browser.conn.Post(lead, resumeMethod, nil, endAll)
	default: // a service worker answers nothing until the others have left
		t.browser.conn.Post(lead, resumeMethod, nil, nil)
		for _, p := range pauses {
			p.Waiting = false
			p.end()
		}
	}
}

func (p *pause) end() {
	switch t, b := p.target, p.by.browser; {
	case p.kept || !p.doomed && t.isBrokers() && t.IsPage():
		if !p.kept {
			// Any session that leaves a page puts it online again, so this one stays while the page is the broker's.
			t.lingering = append(t.lingering, p)
		}
		if p.Waiting {
			b.conn.Post(p.SessionID, resumeMethod, nil, nil)
		}
	case !p.doomed:
		b.dismiss(p.attachment, p.by.ID, func() { p.by.want(-1) })
	case p.Waiting:
		// Its session has ended, but a popup and its opener would wait for a resume for ever.
		t.attach("", func(sessionID string) {
			if sessionID != "" {
				b.dismiss(attachment{SessionID: sessionID, Waiting: true}, "", nil)
			}
		})
	}
}

// endLingering lets go of a page that is no longer the broker's.
func (t *target) endLingering() {
	for _, p := range t.lingering {
		if t.browser.targets[t.ID] == t {
			t.browser.detach(p.SessionID, p.by.ID)
		}
		p.by.want(-1)
	}
	t.lingering = nil
}
