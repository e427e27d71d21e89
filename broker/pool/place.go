package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// plan is a request that the features have prepared.
type plan struct {
	pool    *Pool
	request Request
	joins   []Join
}

// Prepare refuses a request that waiting would not help.
func (p *Pool) Prepare(spec lease.Spec) (sessions.Plan, error) {
	prepared := &plan{pool: p, request: Request{Spec: spec}}
	request := &prepared.request
	request.CanLaunch = p.Launch != nil && p.Most > p.Standing && !spec.Options.Borrow
	for _, feature := range p.Features {
		join, err := feature.Join, error(nil)
		if feature.Prepare != nil {
			join, err = feature.Prepare(request)
		}
		if err != nil {
			return nil, err
		}
		if join != nil {
			prepared.joins = append(prepared.joins, join)
		}
	}
	return prepared, p.check(request)
}

func (p *Pool) check(request *Request) error {
	switch options := request.Options; {
	case options.Borrow && !p.AllowBorrow:
		return refuse.NotAllowed.Errorf("this broker lends no logins: its operator must start it with --allow-borrow")
	case options.Borrow && len(p.Attach) == 0:
		return refuse.Unsupported.Errorf("a launched browser has no owner to borrow from: start the broker with --attach")
	case options.Borrow && options.Exclusive:
		return refuse.Invalid.Errorf("a borrowed lease is in someone else's browser: it cannot be exclusive")
	case p.Launch == nil && options.Exclusive:
		return refuse.Unsupported.Errorf("an exclusive lease needs a browser of its own, and %s", onlyAttached)
	case p.Launch != nil && p.Most == p.Standing && options.Exclusive:
		return refuse.Unsupported.Errorf("the lease needs a browser of its own, and --max-browsers leaves no room for one")
	case !options.Borrow && p.onlyLends():
		return refuse.Unsupported.Errorf("this broker's browser cannot create isolated contexts: " +
			"ask for --borrow, which the broker allows with --allow-borrow")
	}
	return nil
}

const onlyAttached = "this broker only attaches: start it without --attach, or add --browsers 1"

func (p *Pool) onlyLends() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !slices.ContainsFunc(p.slots, func(s *slot) bool { return s.known == nil || s.known.Capabilities.Contexts })
}

func (p *plan) Blocked() error {
	if p.request.Blocked == nil {
		return nil
	}
	return p.request.Blocked()
}

// Open places the lease on a browser that suits it, and launches one if none has room.
func (p *plan) Open(ctx context.Context, id string, end func(lease.End)) (sessions.Scope, error) {
	l := &Lease{Request: p.request, End: end, Placement: lease.Placement{Warnings: &lease.Warnings{}}}
	l.ID = id
	if l.Prefer != nil {
		l.preferred = l.Prefer()
	}
	held, err := p.pool.place(l)
	if err != nil {
		return nil, err
	}
	if l.NeedsHome {
		p.pool.workers.Go(func() {
			err := held.becomeReady(func() error { return held.moveIn(p.joins) })
			if err != nil && l.Context.Err() == nil {
				end(lease.End{Reason: lease.BrowserLost, Message: "its browser was not launched: " + err.Error()})
			}
		})
		return held, nil
	}
	err = held.becomeReady(func() error { return held.start(ctx, p.joins) })
	if held.scope == nil {
		held.release()
		return nil, err
	}
	return held, err
}

func (p *Pool) reserve(request Request) (*member, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	best := p.choose(request)
	if best == nil || p.crowded(best) && best.id != request.preferred && p.countLaunched() < p.Most {
		best = cmp.Or(p.launchFor(request), best)
	}
	if best == nil {
		return nil, refuse.NoBrowser.Errorf("no browser can take the lease just now")
	}
	best.leases++
	p.lastPlaced = time.Now()
	if best.launched {
		best.tenant = &request.Tenant
		p.launchAhead(request)
	}
	return best, nil
}

// choose returns the best of the browsers that could take the lease, if any.
func (p *Pool) choose(request Request) (best *member) {
	for _, m := range p.members {
		switch {
		case !m.suits(request) || m.launched && m.leases >= p.PerBrowser:
		case m.id == request.preferred:
			return m
		case best == nil || slices.Compare(m.rank(), best.rank()) < 0:
			best = m
		}
	}
	return best
}

// crowded reports whether a new browser would be better, if one can be launched.
func (p *Pool) crowded(m *member) bool { return m.load() >= p.PerBrowser }

// load counts a context that waits to be reused as a lease.
func (m *member) load() int {
	if m.browser == nil {
		return m.leases
	}
	return m.leases + m.browser.shared.AwaitingReuse()
}

// rank is lower for a better place. An idle extra browser comes late, so that it can close.
func (m *member) rank() []int {
	count := map[bool]int{true: 1}
	return []int{count[m.pool.crowded(m)], count[m.slot == nil && m.load() == 0], count[m.browser == nil], m.load()}
}

// launchAhead starts another browser for requests like this one, when those that there are have nearly filled.
func (p *Pool) launchAhead(request Request) {
	const margin = 1
	if request.Options.Exclusive || p.squeezed || p.ctx.Err() != nil || p.countLaunched() >= p.Most {
		return
	}
	free := 0
	for _, m := range p.members {
		if m.suits(request) {
			free += max(0, p.PerBrowser-m.load())
		}
	}
	if free <= min(margin, p.PerBrowser-1) {
		p.addMember(&member{source: p.Launch(request.Launch), launched: true, spec: request.Launch})
	}
}

func (m *member) suits(request Request) bool {
	options := request.Options
	switch {
	case m.retired || m.exclusive || options.Exclusive || m.ctx.Err() != nil || m.spec.Build != request.Launch.Build:
		return false
	case !slices.Equal(m.spec.Flags, request.Launch.Flags) || m.spec.Language != request.Launch.Language:
		return false
	case m.launched:
		return !options.Borrow && (m.browser == nil || m.answering()) && (m.tenant == nil || *m.tenant == request.Tenant)
	default:
		return m.answering() && (options.Borrow || m.browser.Capabilities.Contexts)
	}
}

// launchFor starts a browser on demand, unless the request should wait.
func (p *Pool) launchFor(request Request) *member {
	if p.Launch == nil || request.Options.Borrow || p.ctx.Err() != nil {
		return nil
	}
	beingReplaced := func(s *slot) bool { return s.launched && (s.current.retired || s.current.ctx.Err() != nil) }
	if request.isOrdinary() && slices.ContainsFunc(p.slots, beingReplaced) {
		return nil
	}
	if !p.roomToLaunch() {
		p.freeStanding(request)
		return nil
	}
	spec := request.Launch
	spec.Exclusive = request.Options.Exclusive
	source := p.Launch(spec)
	if request.furnished != nil {
		source = afterFurnishing{source, request.furnished}
	}
	return p.addMember(&member{source: source, launched: true, spec: request.Launch, exclusive: request.Options.Exclusive})
}

// isOrdinary reports whether a standing browser is the kind that the request needs.
func (r Request) isOrdinary() bool { return r.Launch.IsDefault() && !r.Options.Exclusive }

// freeStanding replaces a standing browser that is idle but another tenant's, or frozen, for a new lease.
func (p *Pool) freeStanding(request Request) {
	for _, s := range p.slots {
		if m := s.current; s.launched && request.isOrdinary() && m.connected() && m.leases == 0 {
			m.retire("a lease that it cannot take needs its place")
			return
		}
	}
}

// extra reports whether a browser was launched on demand, and counts towards the limit.
func (m *member) extra() bool { return m.slot == nil && !m.retired && m.ctx.Err() == nil }

func (p *Pool) countLaunched() int {
	count := p.Standing
	for _, m := range p.members {
		if m.extra() {
			count++
		}
	}
	return count
}

// roomToLaunch closes the browser that has been idle longest, if that is what it takes.
func (p *Pool) roomToLaunch() bool {
	var idlest *member
	for _, m := range p.members {
		if m.extra() && m.leases == 0 && (idlest == nil || m.idle.Before(idlest.idle)) {
			idlest = m
		}
	}
	if p.countLaunched() >= p.Most && idlest != nil {
		idlest.close(errDone)
	}
	return p.countLaunched() < p.Most
}
