package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// patienceWithDisposal is how long a browser may fail to dispose of a lease before it is given up.
const patienceWithDisposal = 30 * time.Second

// placed is a lease that counts towards its browser's load, from before its grant until it has been disposed of.
type placed struct {
	lease   *Lease
	member  *member
	granted lease.Placement // what is known of it until it is ready
	cancel  context.CancelCauseFunc
	release func()
	meter   meter

	ready chan struct{} // closed when it has started on its browser, or has failed to
	scope *scope.Scope  // nil if it did not get that far
	works bool

	disposing time.Time // since when
	stuck     bool      // guarded by pool.mu
}

// place takes a place on a browser, which may not be up yet.
func (p *Pool) place(l *Lease) (held *placed, err error) {
	held = &placed{lease: l, ready: make(chan struct{})}
	l.Context, held.cancel = context.WithCancelCause(context.Background())
	held.release = sync.OnceFunc(func() {
		held.cancel(err)
		if held.member != nil {
			held.member.release(held)
		}
		for _, f := range slices.Backward(l.disposed) {
			f()
		}
	})
	if l.NeedsHome {
		err = p.furnish(l)
	}
	if err == nil {
		held.member, err = p.reserve(l.Request)
	}
	if err != nil {
		held.release()
		return held, err
	}
	l.Placement.BrowserID, l.Placement.Rung = held.member.id, held.member.rung()
	held.granted = l.Placement
	return held, nil
}

func (p *placed) becomeReady(start func() error) error {
	defer close(p.ready)
	err := contain.Run(start)
	p.works = err == nil
	return err
}

// start opens the lease's scope, and has the features join it.
func (p *placed) start(ctx context.Context, joins []Join) error {
	m, l := p.member, p.lease
	if err := m.await(ctx); err != nil {
		if m.slot != nil || errors.Is(err, errDone) {
			return refuse.NoBrowser.Errorf("%v", err)
		}
		return refuse.Unsupported.Errorf("launching a browser for the lease: %v", err)
	}
	if err := m.confirm(ctx); err != nil {
		return err
	}
	capabilities := m.browser.Capabilities
	capabilities.Borrow, capabilities.Exclusive = l.Options.Borrow, m.exclusive
	s, err := m.browser.shared.Open(scope.Options{
		ID: l.ID, Borrowed: l.Options.Borrow, Exclusive: m.exclusive, Capabilities: capabilities, End: l.End,
		DownloadFolder: l.Options.DownloadFolder, Warn: l.Warn, FreshContexts: l.Options.FreshContexts,
	})
	if err != nil {
		return err
	}
	p.scope, l.Scope, l.Browser = s, s, m.browser
	l.Placement.Version, l.Placement.Capabilities = m.browser.Version(), capabilities
	m.pool.mu.Lock()
	m.placed[p] = struct{}{}
	m.pool.mu.Unlock()

	for _, join := range joins {
		err := contain.Run(func() error { return join(ctx, l) })
		if err != nil && m.browser.Context().Err() != nil {
			return refuse.NoBrowser.Errorf("%v", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// release gives back a lease's place.
func (m *member) release(held *placed) {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(m.placed, held)
	if held.scope != nil && m.launched {
		m.left = append(m.left, held)
	}
	wasFull := m.launched && m.leases >= p.PerBrowser
	m.leases--
	m.closeIfStuck()
	if m.leases == 0 {
		m.becomeIdle()
	}
	// Another browser may be launched in an idle one's place, and with no lease left it is no use to wait for memory.
	if wasFull || m.leases == 0 && (m.launched || p.squeezed) {
		p.changed.Notify()
	}
}

func (m *member) becomeIdle() {
	m.idle = time.Now()
	if m.exclusive {
		m.close(errDone)
	} else if m.retired && m.ctx.Err() == nil {
		m.pool.workers.Go(m.closeOnceReplaced)
	}
}

func (p *placed) hasScope() bool { return wait.IsOver(p.ready) && p.scope != nil }

func (p *placed) Placement() lease.Placement {
	if !p.hasScope() {
		return p.granted
	}
	return p.lease.Placement
}

func (p *placed) Usage() (usage lease.Usage) {
	if p.hasScope() {
		usage = p.scope.Usage()
	}
	usage.CPU = time.Duration(p.meter.cpu.Load())
	return usage
}

func (p *placed) Connect(ctx context.Context) (devtools.Conn, error) {
	if !wait.IsOver(p.ready) && !wait.On(ctx, p.ready) {
		return nil, context.Cause(ctx)
	}
	if !p.works {
		wait.On(ctx, p.lease.Context.Done())
		return nil, cmp.Or(context.Cause(p.lease.Context), context.Cause(ctx))
	}
	return p.scope.Connect(ctx)
}

func (p *placed) End(end lease.End) {
	if p.hasScope() {
		p.scope.End(end)
	}
	p.cancel(end)
}

func (p *placed) Settle(ctx context.Context) (warning string) {
	<-p.ready
	if p.scope == nil {
		return ""
	}
	end, _ := lease.EndOf(p.lease.Context)
	p.scope.End(end) // it may have ended before it was ready
	warning = p.scope.Settle(ctx)
	if p.lease.Collect == nil || !p.works {
		return warning
	}
	if err := p.moveOut(ctx, end); err != nil {
		warning += "; the profile folder is as it was before the launch: " + err.Error()
	}
	return strings.TrimPrefix(warning, "; ")
}

func (p *placed) Dispose(ctx context.Context) error {
	<-p.ready
	if p.lease.NeedsHome { // a browser's own profile cannot be disposed of like a context
		p.member.close(errDone)
		if !wait.On(ctx, p.member.gone) {
			return context.Cause(ctx)
		}
	}
	if p.scope == nil {
		p.release()
		return nil
	}
	p.disposing = cmp.Or(p.disposing, time.Now())
	overdue := time.AfterFunc(patienceWithDisposal-time.Since(p.disposing), func() { p.member.giveUp(p) })
	defer overdue.Stop()
	err := contain.Run(func() error { return p.scope.Dispose(ctx) })
	if err == nil || p.lease.Browser.Context().Err() != nil {
		p.release()
		return nil
	}
	if time.Since(p.disposing) >= patienceWithDisposal { // the timer may not have fired
		p.member.giveUp(p)
	}
	return err
}

// giveUp ends the connection to a browser that does not dispose of a lease, once its other leases have ended. That
// takes the lease's contexts with it. An attached browser takes leases until then, since it has no successor.
func (m *member) giveUp(stuck *placed) {
	m.pool.mu.Lock()
	defer m.pool.mu.Unlock()
	stuck.stuck = true
	if m.launched {
		m.retire("it does not confirm that a lease is gone")
	}
	m.closeIfStuck()
}

// closeIfStuck needs pool.mu.
func (m *member) closeIfStuck() {
	stuck := 0
	for held := range m.placed {
		if held.stuck {
			stuck++
		}
	}
	if stuck > 0 && stuck == m.leases {
		m.close(errDone)
	}
}
