package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/sys/awake"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// askAfter is how long a browser may be silent before it is asked whether it is there.
	askAfter = 2 * time.Second
	// stallAfter is how long the answer may take before new leases go elsewhere. Its own stay: a busy browser can be
	// over 10 s behind.
	stallAfter = 2 * time.Second
	// justHeard spares a lease the question.
	justHeard = 10 * time.Millisecond
)

func (m *member) silent() error {
	return fmt.Errorf("it has not answered for %s (--browser-timeout)", m.pool.Timeout)
}

// answering needs pool.mu.
func (m *member) answering() bool { return m.connected() && m.stalled.IsZero() }

// checkHealth asks only a silent browser, and takes any message for an answer.
func (m *member) checkHealth(browser *scope.Browser) {
	timeout := m.pool.Timeout
	ask := min(askAfter, timeout/6)
	var clock awake.Clock
	for {
		heard := time.Now().Add(-browser.Silence())
		silence := clock.Since(heard)
		if silence >= timeout {
			m.close(m.silent())
			return
		}
		if silence >= ask {
			browser.Root().Post("Browser.getVersion", nil, nil)
		}
		m.noteHeard(heard)
		if silence >= ask+time.Second+stallAfter { // it was asked within a second of being due
			m.stall()
		}
		if !wait.On(m.ctx, clock.After(min(ask, timeout-silence))) {
			return
		}
	}
}

// confirm keeps a lease from a browser that has frozen since it was last heard.
func (m *member) confirm(ctx context.Context) error {
	if m.browser.Silence() < justHeard {
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, stallAfter)
	defer cancel()
	err := m.browser.Root().Call(asking, "Browser.getVersion", nil, nil)
	if err == nil || m.browser.Silence() < stallAfter || asking.Err() == nil {
		return nil // any other fault shows when the lease is opened
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m.stall()
	return refuse.NoBrowser.Errorf("the browser does not answer")
}

func (m *member) stall() {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !m.stalled.IsZero() {
		return
	}
	p.Log.Warn("a browser does not answer, so new leases go elsewhere", "browser", m.id)
	m.stalled = time.Now()
	if m.launched && !slices.ContainsFunc(p.members, (*member).answering) {
		p.launchAhead(Request{})
	}
	p.changed.Notify()
}

func (m *member) noteHeard(heard time.Time) {
	p := m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !m.stalled.IsZero() && heard.After(m.stalled) {
		p.Log.Info("a browser answers again", "browser", m.id)
		m.stalled = time.Time{}
		p.changed.Notify()
	}
}
