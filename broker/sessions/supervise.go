package sessions

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/awake"
	"github.com/browserbroker/browserbroker/internal/sys/backoff"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
)

// disposeTimeout bounds one attempt. It bears a browser that is stalled by hundreds of disposals.
const disposeTimeout = time.Minute

// supervise sees a lease from its grant to its confirmed disposal.
func (m *Manager) supervise(c *claim, l *Lease) {
	l.awaitStop(m.config.MaxAge)
	l.endScope()

	m.mu.Lock()
	c.tenant.active--
	c.tenant.ending++
	c.tenant.publish()
	m.forget(c)
	m.unlock()
	ended := time.Now()
	c.tenant.metrics.LeaseEnded(l.end.Reason, ended.Sub(l.created))
	if err := contain.Do(func() { l.warning = l.scope.Settle(m.life) }); err != nil {
		l.warning = err.Error()
	}
	l.finish()
	m.logEnd(l)
	m.config.Events.publish(Ended, l.info, nil)

	m.remove(c.tenant, l, func() {
		m.metrics.Disposal.Observe(time.Since(ended).Seconds())
		m.config.Events.publish(Disposed, l.info, nil)
	})
}

func (l *Lease) endScope() {
	_ = contain.Do(func() { l.scope.End(l.end) }) // its disposal shows what is left
}

// remove disposes of an ending lease, calls confirmed, and then frees its capacity.
func (m *Manager) remove(t *tenant, l *Lease, confirmed func()) {
	if !m.dispose(l) {
		return
	}
	confirmed()
	m.mu.Lock()
	t.ending--
	m.countLease(t, l.spec.Options.JobID, -1)
	t.publish()
	delete(m.leases, l.ID())
	m.ends.put(l.ID(), pastLease{l.spec.Tenant, l.secret, *l.End()})
	m.unlock()
	m.nudge()
}

// awaitStop returns when the lease has cause to end, which may be that its worker fell silent, or its age.
func (l *Lease) awaitStop(maxAge time.Duration) {
	if maxAge > 0 {
		defer time.AfterFunc(maxAge, func() {
			l.stop(lease.End{Reason: lease.MaxAge, Message: fmt.Sprintf("a lease may last %s (--max-lease-age)", maxAge)})
		}).Stop()
	}
	defer context.AfterFunc(l.credential, func() { l.stop(endWithdrawn) })()
	if l.pinned {
		<-l.stopped
		return
	}
	var clock awake.Clock
	for left := l.TTL() - clock.Since(l.lastHeard()); left > 0; left = l.TTL() - clock.Since(l.lastHeard()) {
		select {
		case <-l.stopped:
			return
		case <-clock.After(left):
		}
	}
	l.stop(lease.End{Reason: lease.Expired, Message: fmt.Sprintf("nothing was heard from the worker for %s", l.TTL())})
}

func (m *Manager) logEnd(l *Lease) {
	level := slog.LevelWarn
	if l.end.Reason == lease.Released {
		level = slog.LevelInfo
	}
	m.log.Log(m.life, level, "lease ended", "lease", l.ID(), "tenant", l.spec.Tenant, "reason", l.end.Reason,
		"detail", l.end.Message, "held", time.Since(l.created).Round(time.Millisecond))
}

// dispose tries until the browser confirms, and reports false only if Shutdown has stopped waiting.
func (m *Manager) dispose(l *Lease) bool {
	retry := backoff.Backoff{First: 100 * time.Millisecond, Most: 10 * time.Second}
	for {
		ctx, cancel := context.WithTimeout(m.life, disposeTimeout)
		err := contain.Run(func() error { return l.scope.Dispose(ctx) })
		cancel()
		if err == nil || m.life.Err() != nil {
			return err == nil
		}
		m.metrics.DisposalFailures.Inc()
		m.log.Warn("cannot dispose of a lease yet", "lease", l.ID(), "error", err)
		if !retry.Wait(m.life) {
			return false
		}
	}
}
