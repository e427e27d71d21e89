package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Retirement says when a launched browser stops taking leases. A zero field sets no limit.
type Retirement struct {
	Age      time.Duration
	Contexts int
	Memory   int64 // of its processes but the renderers, which go with their leases
}

const ageCheckInterval = time.Second

// checkAge retires a launched browser that has done enough, and closes one that nobody needs.
func (m *member) checkAge(browser *scope.Browser) {
	ticker := time.NewTicker(ageCheckInterval)
	defer ticker.Stop()
	for {
		served := browser.Served()
		m.pool.mu.Lock()
		if cause := m.wornOut(served, m.ownMemory); cause != "" {
			m.retire(cause)
		}
		m.pool.mu.Unlock()
		if !wait.On(m.ctx, ticker.C) {
			return
		}
		m.closeIfIdle()
	}
}

func (m *member) wornOut(served int, memory int64) (cause string) {
	switch limits := m.pool.Retire; {
	case limits.Age > 0 && time.Since(m.since) >= limits.Age:
		return fmt.Sprintf("it is %s old", limits.Age)
	case limits.Contexts > 0 && served >= limits.Contexts:
		return fmt.Sprintf("it has served %d contexts", served)
	case limits.Memory > 0 && memory >= limits.Memory && served > 0: // a new one is no smaller than an unused one
		return fmt.Sprintf("it takes %d MiB besides its pages", memory>>20)
	}
	return ""
}

// retire needs pool.mu.
func (m *member) retire(cause string) {
	p := m.pool
	if m.retired {
		return
	}
	p.Log.Info("retiring a browser", "browser", m.id, "cause", cause, "leases", m.leases)
	p.Scope.Metrics.Retirements.Inc()
	m.retired = true
	close(m.retiring)
	p.changed.Notify()
	if m.leases == 0 {
		p.workers.Go(m.closeOnceReplaced)
	}
}

// closeOnceReplaced waits, so that the broker is ready all the while.
func (m *member) closeOnceReplaced() {
	defer m.close(errDone)
	if s := m.slot; s != nil {
		replacedOrFailed := func() bool { return s.current != m && s.current.browser != nil || s.err != nil }
		_ = m.pool.changed.Until(m.ctx, &m.pool.mu, replacedOrFailed) // or it has closed already
	}
}

func (m *member) closeIfIdle() {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	startedInVain := m.tenant == nil && time.Since(p.lastPlaced) >= spareTime
	unwanted := p.squeezed || startedInVain || time.Since(m.idle) >= p.IdleTime
	if m.slot == nil && m.load() == 0 && unwanted && p.hasOtherThan(m) {
		m.close(errDone)
	}
}

// hasOtherThan keeps the broker ready while an extra browser stands in for one that does not answer.
func (p *Pool) hasOtherThan(m *member) bool {
	return slices.ContainsFunc(p.members, func(other *member) bool { return other != m && other.answering() })
}
