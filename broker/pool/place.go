package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/broker/sessions"
)

// Check refuses a request that waiting would not help.
func (p *Pool) Check(spec lease.Spec) error {
	_, err := p.request(spec)
	return err
}

func (p *Pool) request(spec lease.Spec) (Request, error) {
	request := Request{Spec: spec}
	for _, feature := range p.Features {
		if feature.Prepare != nil {
			if err := feature.Prepare(&request); err != nil {
				return request, err
			}
		}
	}
	options := request.Options
	if request.FlagsOptional && (p.Launch == nil || p.Most == p.Standing || options.Borrow) {
		request.Flags = nil
	}
	switch {
	case options.Borrow && !p.AllowBorrow:
		return request, lease.ErrNotAllowed.Errorf("this broker lends no logins: its operator must start it with --allow-borrow")
	case options.Borrow && len(p.Attach) == 0:
		return request, lease.ErrUnsupported.Errorf("a launched browser has no owner to borrow from: start the broker with --attach")
	case options.Borrow && (options.Exclusive || request.Flags != nil):
		return request, lease.ErrInvalid.Errorf("a borrowed lease is in someone else's browser: it cannot be exclusive, or choose launch flags")
	case p.Launch == nil && options.Exclusive:
		return request, lease.ErrUnsupported.Errorf("an exclusive lease needs a browser of its own, and %s", onlyAttached)
	case p.Launch != nil && p.Most == p.Standing && (options.Exclusive || request.Flags != nil):
		return request, lease.ErrUnsupported.Errorf("the lease needs a browser of its own, and --max-browsers leaves no room for one")
	case p.Launch == nil && request.Flags != nil:
		return request, lease.ErrUnsupported.Errorf("the flags %q need a browser that is launched with them, and %s",
			request.Flags, onlyAttached)
	case !options.Borrow && p.onlyLends():
		return request, lease.ErrUnsupported.Errorf("this broker's browser cannot create isolated contexts: " +
			"ask for --borrow, which the broker allows with --allow-borrow")
	}
	return request, nil
}

const onlyAttached = "this broker only attaches: start it without --attach, or add --browsers 1"

func (p *Pool) onlyLends() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !slices.ContainsFunc(p.slots, func(s *slot) bool { return s.known == nil || s.known.Capabilities.Contexts })
}

// Open places a lease on the least loaded browser that suits it, and launches one if none does.
func (p *Pool) Open(ctx context.Context, spec lease.Spec, end func(lease.End)) (sessions.Scope, error) {
	request, err := p.request(spec)
	if err != nil {
		return nil, err
	}
	m, err := p.reserve(request)
	if err != nil {
		return nil, err
	}
	placed, err := m.open(ctx, request, end)
	if err != nil {
		m.release()
		return nil, err
	}
	return placed, nil
}

func (p *Pool) reserve(request Request) (*member, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best *member
	for _, m := range p.members {
		if !m.suits(request) {
			continue
		}
		if m.id == request.BrowserID {
			best = m
			break
		}
		if best == nil || m.load() < best.load() {
			best = m
		}
	}
	if best == nil {
		if best = p.launchFor(request); best == nil {
			return nil, lease.ErrNoBrowser.Errorf("no browser can take the lease just now")
		}
	}
	if best.leases++; best.launched {
		best.tenant = &request.Tenant
	}
	return best, nil
}

func (m *member) suits(request Request) bool {
	options := request.Options
	switch {
	case m.retired || m.exclusive || options.Exclusive || m.ctx.Err() != nil || !slices.Equal(m.flags, request.Flags):
		return false
	case m.launched:
		return !options.Borrow && (m.browser == nil || m.connected()) && (m.tenant == nil || *m.tenant == request.Tenant)
	default:
		return m.connected() && (options.Borrow || m.browser.Capabilities.Contexts)
	}
}

// load ranks a browser that is still starting after one that has as many leases.
func (m *member) load() int {
	if m.browser == nil {
		return 2*m.leases + 1
	}
	return 2 * m.leases
}

// launchFor starts a browser on demand, unless the request should wait.
func (p *Pool) launchFor(request Request) *member {
	if p.Launch == nil || request.Options.Borrow || p.ctx.Err() != nil {
		return nil
	}
	beingReplaced := func(s *slot) bool { return s.launched && (s.current.retired || s.current.ctx.Err() != nil) }
	if request.Flags == nil && !request.Options.Exclusive && slices.ContainsFunc(p.slots, beingReplaced) {
		return nil
	}
	if !p.roomToLaunch() {
		p.freeStanding(request)
		return nil
	}
	return p.addMember(&member{
		source: p.Launch(request.Flags), launched: true, flags: request.Flags, exclusive: request.Options.Exclusive,
	})
}

// freeStanding replaces a standing browser that another tenant has used and left, for a request that could use it.
func (p *Pool) freeStanding(request Request) {
	for _, s := range p.slots {
		if m := s.current; s.launched && request.Flags == nil && !request.Options.Exclusive && m.connected() && m.leases == 0 {
			m.retire("another tenant needs its place")
			return
		}
	}
}

// roomToLaunch closes the browser that has been idle longest, if that is what it takes.
func (p *Pool) roomToLaunch() bool {
	running := p.Standing
	var idlest *member
	for _, m := range p.members {
		if m.slot == nil && !m.retired && m.ctx.Err() == nil {
			running++
			if m.leases == 0 && (idlest == nil || m.idle.Before(idlest.idle)) {
				idlest = m
			}
		}
	}
	if running >= p.Most && idlest != nil {
		idlest.close(errDone)
		running--
	}
	return running < p.Most
}

func (m *member) open(ctx context.Context, request Request, end func(lease.End)) (*placed, error) {
	if err := m.await(ctx); err != nil {
		if m.slot != nil {
			return nil, lease.ErrNoBrowser.Errorf("%v", err)
		}
		return nil, lease.ErrUnsupported.Errorf("launching a browser for the lease: %v", err)
	}
	capabilities := m.browser.Capabilities
	capabilities.Borrow, capabilities.Exclusive = request.Options.Borrow, m.exclusive
	s, err := m.browser.Open(scope.Options{
		ID: request.ID, Borrowed: request.Options.Borrow, Exclusive: m.exclusive, Capabilities: capabilities, End: end,
		DownloadFolder: request.Options.DownloadFolder,
	})
	if err != nil {
		return nil, err
	}
	l := &Lease{
		Request: request, Scope: s, Browser: m.browser,
		Placement: lease.Placement{BrowserID: m.id, Version: m.browser.Version(), Capabilities: capabilities},
	}
	if err := m.join(ctx, l); err != nil {
		s.End(lease.End{Reason: lease.Released, Message: "it was never granted"})
		ctx, cancel := context.WithTimeout(m.ctx, m.pool.Timeout)
		defer cancel()
		return nil, errors.Join(err, s.Dispose(ctx))
	}
	return &placed{Scope: s, placement: l.Placement, release: sync.OnceFunc(m.release)}, nil
}

func (m *member) join(ctx context.Context, l *Lease) error {
	for _, feature := range m.pool.Features {
		if feature.Join == nil {
			continue
		}
		if err := feature.Join(ctx, l); err != nil && m.browser.Context().Err() != nil {
			return lease.ErrNoBrowser.Errorf("%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (m *member) release() {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if m.leases--; m.leases > 0 {
		return
	}
	if m.idle = time.Now(); m.exclusive {
		m.close(errDone)
	} else if m.retired && m.ctx.Err() == nil {
		p.workers.Go(m.closeOnceReplaced)
	}
	if m.launched || p.squeezed {
		p.notify() // another browser may be launched in its place, or the last lease has gone
	}
}

// placed is a scope that counts towards its browser's load.
type placed struct {
	*scope.Scope
	placement lease.Placement
	release   func()
}

func (p *placed) Placement() lease.Placement { return p.placement }

func (p *placed) Dispose(ctx context.Context) error {
	err := p.Scope.Dispose(ctx)
	if err == nil {
		p.release()
	}
	return err
}
