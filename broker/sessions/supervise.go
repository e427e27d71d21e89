package sessions

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
)

const (
	// disposeTimeout bounds one attempt. It bears a browser that is stalled by hundreds of disposals.
	disposeTimeout = time.Minute
	firstBackoff   = 100 * time.Millisecond
	maxBackoff     = 10 * time.Second
)

// supervise sees a lease from its grant to its confirmed disposal. Nothing else ends or disposes of a scope.
func (m *Manager) supervise(c *claim, l *Lease) {
	l.awaitStop(m.config.MaxAge)
	l.scope.End(l.end)

	m.mu.Lock()
	c.tenant.active--
	c.tenant.ending++
	c.tenant.publish()
	m.forget(c)
	m.unlock()
	ended := time.Now()
	c.tenant.metrics.LeaseEnded(l.end.Reason, ended.Sub(l.created))
	l.warning = l.scope.Settle(m.life)
	l.finish()
	m.logEnd(l)
	m.config.Events.publish(Ended, l.info, nil)

	if !m.dispose(l) {
		return
	}
	m.metrics.LeaseDisposed(time.Since(ended))
	m.config.Events.publish(Disposed, l.info, nil)
	m.mu.Lock()
	c.tenant.ending--
	c.tenant.publish()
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
	if l.pinned {
		<-l.stopped
		return
	}
	for time.Now().Before(l.expires()) {
		select {
		case <-l.stopped:
			return
		case <-time.After(time.Until(l.expires())):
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
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		ctx, cancel := context.WithTimeout(m.life, disposeTimeout)
		err := l.scope.Dispose(ctx)
		cancel()
		if err == nil || m.life.Err() != nil {
			return err == nil
		}
		m.metrics.DisposalFailed()
		m.log.Warn("cannot dispose of a lease yet", "lease", l.ID(), "error", err, "retry_in", backoff)
		select {
		case <-time.After(backoff):
		case <-m.life.Done():
			return false
		}
	}
}
