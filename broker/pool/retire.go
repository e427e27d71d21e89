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

const ageCheckInterval = time.Second

// checkAge retires a launched browser that has done enough, and closes one that nobody needs.
func (m *member) checkAge(browser *Browser) {
	ticker := time.NewTicker(ageCheckInterval)
	defer ticker.Stop()
	var all, own int64
	defer func() { m.pool.Health.AddMemory(-all) }()
	for weighed := (time.Time{}); ; {
		if time.Since(weighed) >= m.pool.weighInterval() {
			weighed = time.Now()
			before := all
			all, own = weigh(m.processes(browser))
			m.pool.Health.AddMemory(all - before)
		}
		if cause := m.wornOut(browser.Served(), own); cause != "" {
			m.pool.mu.Lock()
			m.retire(cause)
			m.pool.mu.Unlock()
		}
		select {
		case <-ticker.C:
			m.closeIfIdle()
		case <-m.ctx.Done():
			return
		}
	}
}

func weigh(processes []process) (all, withoutRenderers int64) {
	for _, process := range processes {
		if all += process.memory; !process.renderer() {
			withoutRenderers += process.memory
		}
	}
	return all, withoutRenderers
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
	p.Health.BrowserRetired()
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
