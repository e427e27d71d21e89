package pool

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// patienceWithDisposal is how long a browser may fail to dispose of a lease before it is given up.
const patienceWithDisposal = 30 * time.Second

func (m *member) open(ctx context.Context, request Request, end func(lease.End)) (*Lease, error) {
	if err := m.await(ctx); err != nil {
		if m.slot != nil || errors.Is(err, errDone) {
			return nil, refuse.NoBrowser.Errorf("%v", err)
		}
		return nil, refuse.Unsupported.Errorf("launching a browser for the lease: %v", err)
	}
	if err := m.confirm(ctx); err != nil {
		return nil, err
	}
	capabilities := m.browser.Capabilities
	capabilities.Borrow, capabilities.Exclusive = request.Options.Borrow, m.exclusive
	warnings := cmp.Or(request.warnings, &lease.Warnings{})
	s, err := m.browser.Open(scope.Options{
		ID: request.ID, Borrowed: request.Options.Borrow, Exclusive: m.exclusive, Capabilities: capabilities, End: end,
		DownloadFolder: request.Options.DownloadFolder, Warn: warnings.Add, FreshContexts: request.Options.FreshContexts,
	})
	if err != nil {
		return nil, err
	}
	placement := lease.Placement{BrowserID: m.id, Rung: m.rung(), Version: m.browser.Version(), Capabilities: capabilities, Warnings: warnings}
	return &Lease{Request: request, Scope: s, Browser: m.browser, Placement: placement}, nil
}

func (m *member) join(ctx context.Context, l *Lease, joins []Join) error {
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

// placed is a scope that counts towards its browser's load.
type placed struct {
	*scope.Scope
	lease   *Lease
	member  *member
	release func()
	meter   meter

	disposing time.Time // since when
	stuck     bool      // guarded by pool.mu
}

func (m *member) hold(l *Lease) *placed {
	held := &placed{Scope: l.Scope, lease: l, member: m}
	held.release = sync.OnceFunc(func() { m.release(held) })
	m.pool.mu.Lock()
	defer m.pool.mu.Unlock()
	m.placed[held] = struct{}{}
	return held
}

// release gives back a place, which a lease may have held.
func (m *member) release(held *placed) {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(m.placed, held)
	if held != nil && m.launched {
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

func (p *placed) Placement() lease.Placement { return p.lease.Placement }

func (p *placed) Usage() lease.Usage {
	usage := p.Scope.Usage()
	usage.CPU = time.Duration(p.meter.cpu.Load())
	return usage
}

func (p *placed) Dispose(ctx context.Context) error {
	p.disposing = cmp.Or(p.disposing, time.Now())
	overdue := time.AfterFunc(patienceWithDisposal-time.Since(p.disposing), func() { p.member.giveUp(p) })
	defer overdue.Stop()
	err := contain.Run(func() error { return p.Scope.Dispose(ctx) })
	if err == nil || p.Browser().Context().Err() != nil {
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
