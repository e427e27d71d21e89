package sessions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// openTimeout allows for launching a browser on a busy host.
const openTimeout = 2 * time.Minute

// dispatch serves the queue whenever capacity or the browsers' room may have changed.
func (m *Manager) dispatch() {
	var checkStalled <-chan time.Time // while a job waits
	for {
		if checkStalled == nil && m.markStalled() {
			checkStalled = time.After(stallCheck)
		}
		room, changed := m.browsers.Room()
		if room {
			m.mu.Lock()
			m.admit(changed)
			m.unlock()
		}
		select {
		case <-m.wake:
		case <-changed:
		case <-checkStalled:
			checkStalled = nil
		case <-m.drain:
			return
		}
	}
}

func (m *Manager) nudge() { wait.Offer(m.wake, struct{}{}) }

// admit reserves capacity for the claims whose turn it is, and starts to open them.
func (m *Manager) admit(roomChanged <-chan struct{}) {
	for m.used() < m.config.MaxLeases {
		c := m.queue.next(m.free())
		if c == nil {
			return
		}
		if c.wanted > 0 {
			m.takeTurn(c)
			m.forget(c)
			c.slots = m.setAside(c.tenant, c.spec.Options, c.wanted)
			close(c.settled)
			continue
		}
		if err := c.plan.Blocked(); err != nil {
			c.passOver, c.obstacle = roomChanged, err
			if wait.IsOver(roomChanged) {
				return // dispatch comes back with a new one
			}
			continue
		}
		c.tenant.opening++
		m.countLease(c.tenant, c.job(), +1)
		m.takeTurn(c)
		ctx, cancel := context.WithTimeout(m.life, openTimeout)
		m.opening[c] = cancel
		m.workers.Go(func() {
			l := newLease(m.config.IDPrefix, c)
			err := l.open(ctx, c.plan)
			cancel()
			if err != nil {
				m.failOpen(c, l, err, roomChanged)
				return
			}
			m.grant(c, l)
			m.config.Events.publish(Granted, l.info, nil)
			m.supervise(c, l)
		})
	}
}

func (m *Manager) takeTurn(c *claim) {
	m.serial++
	c.tenant.served = m.serial
	m.queue.remove(c)
}

// obstacle says why a worker has to wait.
func (m *Manager) obstacle(c *claim) string {
	t := c.tenant
	switch need := c.need(); {
	case need > 0 && t.room() <= 0:
		return fmt.Sprintf("the tenant %s has all the %d leases of its quota", t.name, t.Quota)
	case need > 0 && t.room() < need:
		return fmt.Sprintf("it needs %d slots, and the tenant %s has %d left of its quota of %d",
			need, t.name, t.room(), t.Quota)
	case m.used() >= m.config.MaxLeases:
		return fmt.Sprintf("every lease is taken (--max-leases %d)", m.config.MaxLeases)
	case need > 0 && m.free() <= 0:
		return fmt.Sprintf("every lease is taken, or set aside for a job (--max-leases %d)", m.config.MaxLeases)
	case need > 0 && m.free() < need:
		return fmt.Sprintf("it needs %d slots, and %d of %d are free", need, m.free(), m.config.MaxLeases)
	case c.obstacle != nil:
		return c.obstacle.Error()
	case need > 0 && slices.ContainsFunc(m.queue.tenants, (*tenant).awaitsSlots):
		return "a job that is ahead in the queue waits for its slots"
	}
	return "no browser is connected, or none has room"
}

var endNeverGranted = lease.End{Reason: lease.Released, Message: "it was never granted"}

// failOpen refuses a claim or returns it to its place. What the attempt has made keeps its capacity until it is gone.
func (m *Manager) failOpen(c *claim, l *Lease, err error, roomChanged <-chan struct{}) {
	if l.scope != nil {
		l.stop(endNeverGranted)
		l.endScope()
		l.finish()
		defer m.remove(c.tenant, l, func() {})
	}
	m.mu.Lock()
	delete(m.opening, c)
	c.tenant.opening--
	if l.scope != nil {
		c.tenant.ending++
		m.list(l)
	} else {
		m.countLease(c.tenant, c.job(), -1)
	}
	c.tenant.publish()
	unexpected := false
	switch {
	case c.withdrawn:
		m.refuse(c, ErrWithdrawn)
	case wait.IsOver(m.drain):
		m.refuse(c, errDraining)
	case errors.Is(err, refuse.NoBrowser):
		c.passOver, c.obstacle = roomChanged, err
		m.queue.insert(c)
	default:
		m.refuse(c, err)
		unexpected = true
	}
	m.unlock()
	m.nudge()
	if unexpected {
		m.log.Warn("cannot open a lease", "error", err)
	}
}

// grant lists an opened lease. One that is no longer wanted is listed too, and takes the usual way out.
func (m *Manager) grant(c *claim, l *Lease) {
	l.waited = time.Since(c.arrived)
	c.tenant.metrics.LeaseGranted(l.waited)
	m.log.Info("lease granted", "lease", l.ID(), "tenant", l.spec.Tenant, "browser", l.Placement().BrowserID,
		"waited", l.waited.Round(time.Millisecond), "labels", l.spec.Options.Labels)

	m.mu.Lock()
	defer m.unlock()
	delete(m.opening, c)
	c.tenant.opening--
	c.tenant.active++
	c.tenant.publish()
	m.list(l)
	c.lease = l
	close(c.settled)
	switch {
	case c.withdrawn:
		l.stop(ErrWithdrawn)
	case m.stopping:
		l.stop(endShutdown)
	}
}

func (m *Manager) list(l *Lease) {
	m.lastListed = max(m.lastListed+1, time.Now().UnixNano())
	l.listed = time.Unix(0, m.lastListed)
	m.leases[l.ID()] = l
}
