package scope

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/chrome/wipe"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// busyAfter is when a page that does not answer is given up. Its client's next page waits for that.
const busyAfter = time.Second

// blanking is the work of taking a page back to where it began.
type blanking struct {
	done chan struct{}
	err  error
}

// isOver and await may be called on nil.
func (b *blanking) isOver() bool { return b == nil || wait.IsOver(b.done) }

func (b *blanking) await(ctx context.Context) error {
	if b == nil {
		return nil
	}
	if !wait.On(ctx, b.done) {
		return context.Cause(ctx)
	}
	return b.err
}

func followVisits(w *Watch) {
	if w.Target.IsPage() {
		w.EnablePage()
		w.OnEvent(w.target.visits.Note)
	}
}

// parkInstead keeps a context's only page when its client closes it, as Playwright does after it has applied a storageState,
// and many tests do before they close the context.
func (c *Command) parkInstead(ctx context.Context) error {
	s := c.scope
	var page *target
	parkable := func() bool {
		page, _ = s.keepable(c.ContextID)
		return page == c.named.page() && !page.hidden && page.watch != nil && !page.visits.Tangled
	}
	var parks bool
	s.withLock(func() { parks = parkable() })
	if !parks {
		return nil
	}
	_ = page.withWiper(ctx, busyAfter/2, func(ctx context.Context, wiper wipe.Page) error { // after an error, the page is closed
		if wiper.LeavesUnheard(ctx) {
			s.withLock(func() {
				if parkable() {
					c.Answer(cdp.Params{"success": true})
					s.browser.contexts[c.ContextID].use.parked = s.blank(page, true)
				}
			})
		}
		return nil
	})
	return nil
}

// awaitParked comes before a context's warm page is taken. It takes the lock.
func (s *Scope) awaitParked(ctx context.Context, contextID string) {
	var parked *blanking
	s.withLock(func() {
		if in := s.browser.contexts[contextID]; in != nil && in.use != nil {
			parked = in.use.parked
		}
	})
	_ = parked.await(ctx) // a page that has failed is not the warm one any more
}

// blank shows a page's end to the lease, and makes it its context's warm page. parked means that the context stays in use.
func (s *Scope) blank(page *target, parked bool) *blanking {
	b, in := s.browser, s.browser.contexts[page.Context]
	traces, origin := in.use.traces, page.visits.Origin
	leave := s.feignEnd(page)
	in.warm, page.hidden = page, true

	steps := func(ctx context.Context, wiper wipe.Page) error {
		answering, cancel := context.WithTimeoutCause(ctx, busyAfter, wipe.Deadline)
		defer cancel()
		if err := wiper.Silence(answering); err != nil {
			return err
		}
		if parked && origin != "" {
			if err := wiper.ClearSession(ctx, origin); err != nil {
				return err
			}
		}
		leave()
		sized, err := wiper.Blank(ctx, traces)
		page.owed.Store(nil)
		if sized {
			page.owed.Store(&wiper.Like.Bounds)
		}
		if err != nil || !parked {
			return err
		}
		return wiper.Verify(ctx)
	}
	work := &blanking{done: make(chan struct{})}
	b.start(func() {
		defer close(work.done)
		if work.err = page.withWiper(b.Context(), wipeDeadline, steps); work.err != nil {
			b.keepsFrames.CompareAndSwap(false, origin != "" && errors.Is(work.err, wipe.Frame))
			s.withLock(func() { in.warm = nil })
			b.closePage(page.ID)
		}
	})
	return work
}

// feignEnd tells the lease's clients and features that a page has gone, as Chrome would. leave ends their sessions upstream.
func (s *Scope) feignEnd(page *target) (leave func()) {
	b := s.browser
	type upstream struct{ id, parent string }
	var sessions []upstream
	var ended []*session
	for c := range s.clients.connections {
		for _, each := range c.sessions {
			if each.target != nil && each.target.page() == page {
				ended = append(ended, each)
			}
		}
	}
	slices.SortFunc(ended, func(a, b *session) int { return b.depth() - a.depth() })
	for _, each := range ended {
		each.emit("Inspector.detached", envelope.Marshal(cdp.Params{"reason": "Render process gone."}))
		each.parent.emit("Target.detachedFromTarget", envelope.Marshal(cdp.Params{"sessionId": each.id, "targetId": each.target.ID}))
		sessions = append(sessions, upstream{each.id, each.parent.id})
	}
	for look := range page.looks {
		sessions = append(sessions, upstream{id: look.ID})
	}
	if page.watch != nil {
		sessions = append(sessions, upstream{id: page.watch.ID})
	}
	for _, each := range sessions {
		b.dropSession(each.id)
	}
	for _, t := range []*target{page, b.targets[b.ledger.Twin(page.ID)]} {
		if t != nil {
			s.publish(t, "Target.targetDestroyed", envelope.Marshal(cdp.Params{"targetId": t.ID}))
			t.disown()
		}
	}
	return func() {
		for _, each := range sessions {
			b.detach(each.id, each.parent)
		}
	}
}

func (s *session) depth() int {
	if s.parent == nil {
		return 0
	}
	return 1 + s.parent.depth()
}

// withWiper gives f the page's session for wiping, which stays. It takes the lock.
func (t *target) withWiper(ctx context.Context, deadline time.Duration, f func(context.Context, wipe.Page) error) error {
	b := t.browser
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, wipe.Deadline)
	defer cancel()
	like, err := b.samplePage(ctx)
	if err != nil {
		return err
	}
	session := t.wiper.Load()
	if session == nil {
		session = &ownSession{}
		if err := b.attachOwn(ctx, t.ID, session); err != nil {
			return err
		}
		t.wiper.Store(session)
	}
	return f(ctx, wipe.Page{Session: session.Session, ID: t.ID, Like: like})
}

// samplePage is how a new page looks. Warm pages tell, unless the browser keeps none.
func (b *Browser) samplePage(ctx context.Context) (*wipe.Pristine, error) {
	if b.pristine.Load() == nil {
		sampled, err := b.addWarm(ctx)
		if err != nil {
			return nil, err
		}
		sampled.Discard()
	}
	return b.pristine.Load(), nil
}
