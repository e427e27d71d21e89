package pool

import (
	"context"
	"errors"
	"time"

	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/broker/scope"
)

const (
	// warmPause comes before each warm context. The lease that took the last one starts undisturbed meanwhile.
	warmPause = 100 * time.Millisecond
	// warmPatience is how many pauses a busy host gets. There a warm context only moves work, and adds a little.
	warmPatience = 30
	// warmRetry is how soon a warm context that no lease has asked for is replaced.
	warmRetry = time.Second
)

// keepWarm replaces the warm contexts that leases take, one at a time.
func (m *member) keepWarm(browser *scope.Browser) {
	for asked := time.Now(); ; {
		if !m.isFull() {
			asked = time.Now() // the next lease will
		}
		if time.Since(asked) >= spareTime {
			browser.DiscardKept(recycle.Warm)
		} else if browser.Warm() < m.pool.Warm && m.pool.hasRoomToSpare() && m.addWarm(browser) {
			continue
		}
		select {
		case <-browser.WarmWanted():
			asked = time.Now()
		case <-time.After(warmRetry):
		case <-m.retiring:
			return
		case <-m.ctx.Done():
			return
		}
	}
}

func (m *member) isFull() bool {
	m.pool.mu.Lock()
	defer m.pool.mu.Unlock()
	return m.leases >= m.pool.PerBrowser
}

func (m *member) addWarm(browser *scope.Browser) bool {
	if browser.Served() > 0 && !m.awaitIdleCore() {
		return false
	}
	ctx, cancel := context.WithTimeout(m.ctx, m.pool.Timeout)
	defer cancel()
	err := browser.AddWarm(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		m.pool.mu.Lock()
		defer m.pool.mu.Unlock()
		m.retire("it does not finish a warm context")
	} else if err != nil && m.ctx.Err() == nil {
		m.pool.Log.Debug("no warm context", "browser", m.id, "error", err)
	}
	return err == nil
}

// awaitIdleCore reports false if the browser needs no more warm contexts.
func (m *member) awaitIdleCore() bool {
	before := m.pool.ReadIdle()
	for range warmPatience {
		select {
		case <-time.After(warmPause):
		case <-m.retiring:
			return false
		case <-m.ctx.Done():
			return false
		}
		now := m.pool.ReadIdle()
		if now == 0 || now-before >= warmPause/2 {
			break
		}
		before = now
	}
	return true
}

func (p *Pool) hasRoomToSpare() bool {
	memory := p.ReadMemory()
	return memory.Available == 0 || memory.Available > 2*p.Memory.reserve(memory)
}
