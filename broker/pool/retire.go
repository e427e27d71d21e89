package pool

import (
	"fmt"
	"time"
)

// Retirement says when a launched browser stops taking leases. A zero field sets no limit.
type Retirement struct {
	Age      time.Duration
	Contexts int
	Memory   int64 // of its processes but the renderers, which go with their leases
}

const (
	ageCheckInterval = time.Second
	weighEvery       = 5 // age checks
)

// checkAge retires a launched browser that has done enough, and closes one that nobody needs.
func (m *member) checkAge(browser *Browser) {
	ticker := time.NewTicker(ageCheckInterval)
	defer ticker.Stop()
	for tick := 1; ; tick++ {
		select {
		case <-ticker.C:
		case <-m.ctx.Done():
			return
		}
		if cause := m.wornOut(browser, tick%weighEvery == 0); cause != "" {
			m.retire(cause)
			return
		}
		m.closeIfIdle()
	}
}

func (m *member) wornOut(browser *Browser, weigh bool) (cause string) {
	limits, served := m.pool.Retire, browser.Served()
	switch {
	case limits.Age > 0 && time.Since(m.since) >= limits.Age:
		return fmt.Sprintf("it is %s old", limits.Age)
	case limits.Contexts > 0 && served >= limits.Contexts:
		return fmt.Sprintf("it has served %d contexts", served)
	case limits.Memory == 0 || served == 0 || !weigh: // a new one would be no smaller than one that was never used
		return ""
	}
	var own int64
	for _, process := range m.processes(browser) {
		if !process.renderer() {
			own += process.memory
		}
	}
	if own >= limits.Memory {
		return fmt.Sprintf("it takes %d MiB besides its pages", own>>20)
	}
	return ""
}

func (m *member) retire(cause string) {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Log.Info("retiring a browser", "browser", m.id, "cause", cause, "leases", m.leases)
	m.retired = true
	close(m.retiring)
	p.notify()
	if m.leases == 0 {
		p.workers.Go(m.closeOnceReplaced)
	}
}

// closeOnceReplaced waits, so that the broker is ready all the while.
func (m *member) closeOnceReplaced() {
	defer m.close(errDone)
	for m.slot != nil {
		m.pool.mu.Lock()
		next, failed, changed := m.slot.current, m.slot.err != nil, m.pool.changed
		replaced := next != m && next.browser != nil
		m.pool.mu.Unlock()
		if replaced || failed {
			return
		}
		select {
		case <-changed:
		case <-m.ctx.Done():
			return
		}
	}
}

func (m *member) closeIfIdle() {
	m.pool.mu.Lock()
	defer m.pool.mu.Unlock()
	if m.slot == nil && m.leases == 0 && time.Since(m.idle) >= m.pool.IdleTime {
		m.close(errDone)
	}
}
