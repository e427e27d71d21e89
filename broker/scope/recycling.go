package scope

import (
	"context"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/recycle"
)

// These tell package recycle what a lease's clients do with their contexts.

// takeRecycled returns a context that the connection has closed, or an empty id.
func (s *Scope) takeRecycled(ctx context.Context, kind recycle.Kind) (id string, err error) {
	s.followsTargets.Do(func() { err = s.Watch(ctx, followForRecycling) })
	if err != nil {
		return "", err
	}
	s.browser.shelf.AwaitRecycled(ctx, kind)
	s.withLock(func() {
		if s.ending == nil {
			id = s.receive(s.browser.shelf.TakeRecycled(kind))
		}
	})
	return id, nil
}

// recycle takes a context from the lease and has it wiped, if it can be.
func (s *Scope) recycle(id string) bool {
	b := s.browser
	withdrawAll := func(kept *recycle.Target) func() { return s.withdraw(s.targetsIn(id), kept) }
	if !b.contexts[id].life.Close(s.obstacle(id), withdrawAll) {
		return false
	}
	s.downloads.Leave(id)
	b.ledger.SetContext(id, nil)
	return true
}

// obstacle is what the scope knows against keeping a page of one of its contexts.
func (s *Scope) obstacle(contextID string) recycle.Reason {
	in := s.browser.contexts[contextID]
	if in == nil { // its targets may end after it
		return recycle.Off
	}
	by, _ := in.life.Connection().(*connection)
	unsettled := func(t *target) bool { return t.attaching > 0 || len(t.pauses) > 0 }
	switch {
	case by == nil || by.root.gone || s.ending != nil:
		return recycle.Off
	case s.downloads.Began(contextID):
		return recycle.Download
	case in.opening > 0 || slices.ContainsFunc(s.targetsIn(contextID), unsettled):
		return recycle.Targets
	}
	return ""
}

func (s *Scope) targetsIn(contextID string) []*target {
	return slices.DeleteFunc(s.ownTargets(), func(t *target) bool { return t.Context != contextID })
}

// recallRecycled makes the contexts that wait for an ended lease its own again, so that they go with it.
func (s *Scope) recallRecycled() {
	for _, life := range s.browser.shelf.Recall(s) {
		s.browser.ledger.SetContext(life.ID(), s)
	}
}

// parkInstead answers a closeTarget, if the page can be kept for its context's next one.
func (c *Command) parkInstead(ctx context.Context) error {
	s := c.scope
	var page *target
	canPark := func() bool { return page.scope() == s && page.life.CanPark(s.obstacle(page.Context)) }
	var mayPark bool
	s.withLock(func() {
		page = c.named.page()
		mayPark = page.life != nil && canPark()
	})
	if !mayPark || !page.life.LeavesUnheard(ctx) {
		return nil
	}
	s.withLock(func() {
		if canPark() {
			c.Answer(cdp.Params{"success": true})
			withTab := slices.DeleteFunc(s.ownTargets(), func(t *target) bool { return t.page() != page })
			page.life.Park(func(kept *recycle.Target) func() { return s.withdraw(withTab, kept) })
		}
	})
	return nil
}

// noteForRecycling follows the rules of a command that they have not refused.
func (c *Command) noteForRecycling() {
	b := c.scope.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	var life *recycle.Target
	if t := c.session.target; t != nil {
		life = t.life
		if !c.policy.blind && c.Method != resumeMethod {
			t.hearNetwork()
		}
	}
	if in := b.contexts[c.ContextID]; in != nil {
		in.life.Command(life, c.Method, c.request.Params, c.policy.effect)
	}
}

// inWorld is the rule for a command that may name an isolated world by that key.
func inWorld(key string) Rule {
	return func(c *Command) error {
		if !c.scope.recycles {
			return nil
		}
		name := c.Params.String(key)
		return c.locked(func() error {
			if name != "" {
				c.Params.Set(key, c.session.target.life.World(name))
			}
			return nil
		})
	}
}

// Recycling must hear each target's Network domain. Most clients turn it on for their pages, and a second session with
// it would double its events. So the broker's own does that only when a page is about to act, and no client listens.

func followForRecycling(w *Watch) {
	life := w.target.life
	if !life.MayRecycle() {
		return
	}
	w.OnEvent(life.Hear)
	if w.Target.IsPage() {
		w.EnablePage()
	}
	if !life.IsPlain() {
		w.EnableNetwork(nil)
	}
}

// noteNetworkListener is the rule for Network.enable and Network.disable.
func noteNetworkListener(c *Command) error {
	return c.locked(func() error {
		c.session.hearNetwork(c.Method == "Network.enable")
		return nil
	})
}

func (s *session) hearNetwork(on bool) {
	t := s.target
	switch {
	case on == s.hearsNetwork:
	case on:
		t.networkListeners++
	default:
		t.networkListeners--
		defer t.hearNetwork()
	}
	s.hearsNetwork = on
}

// hearNetwork makes sure that some session hears a plain page's requests.
func (t *target) hearNetwork() {
	switch {
	case t.networkListeners > 0 || !t.life.MayRecycle() || !t.life.IsPlain() || t.scope() == nil || t.withdrawn:
	case t.watch == nil:
		t.life.Unheard()
	default:
		t.watch.EnableNetwork(nil)
	}
}
