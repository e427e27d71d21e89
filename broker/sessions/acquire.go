package sessions

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// positionInterval paces news of a worker's place, so that a grant does not cost a message to everyone behind it.
const positionInterval = 250 * time.Millisecond

// ErrWithdrawn is the cause to cancel Acquire's context with when the worker leaves for good, and gives up its place.
var ErrWithdrawn = lease.End{Reason: lease.Released, Message: "the worker left before the grant"}

// Request asks for a lease, or for a job's slots.
type Request struct {
	Tenant    string
	RequestID string // optional; a retry with the same one gets the same place or lease
	Options   lease.Options
	MaxWait   *time.Duration // nil, or longer than the Manager's limit, means that limit
	// Pinned leases do not expire. They are for callers who can tell when the worker is gone, and release then.
	Pinned bool
	// Credential, if set, ends when the worker may no longer have leases, and its lease ends with it.
	Credential context.Context
	// OnQueued, if set, hears the worker's place in the queue, from 1, when it changes.
	OnQueued func(position int)
	// Forwarded requests come from another replica, which reports a refusal if the worker gets one.
	Forwarded bool
	// Slots, if above 0, asks for so many to be set aside for Options.JobID, in place of a lease.
	Slots int
}

type requestKey struct{ tenant, id string }

// place is a worker's seniority.
type place struct {
	serial  uint64
	arrived time.Time
}

// claim is a request on its way to a lease or to slots. Retries share one. It is in the queue, or opening, or settled.
type claim struct {
	key        requestKey
	tenant     *tenant
	spec       lease.Spec
	plan       Plan // nil if it is for slots
	wanted     int  // slots
	pinned     bool
	credential context.Context
	place
	settled chan struct{} // closed once lease, slots or err is set

	// Guarded by the Manager's mu.
	waiters   int
	delivered bool            // a waiter has returned the lease
	withdrawn bool            // nobody wants it any more
	stalled   bool            // it is a job that needs what idle holders have
	passOver  <-chan struct{} // no browser had room for it, and none will before this is closed
	obstacle  error           // why not
	lease     *Lease
	slots     *Slots
	err       error
}

// Acquire waits for a lease. If ctx ends first, nothing is left behind: a lease that comes too late is released.
// It also tries elsewhere, which may be nil, before and while the worker waits.
func (m *Manager) Acquire(ctx context.Context, request Request, elsewhere Elsewhere) (Grant, error) {
	began := time.Now()
	grant, err := m.acquire(ctx, request, elsewhere)
	if elsewhere != nil && (errors.Is(err, refuse.Draining) || errors.Is(err, refuse.QueueFull)) {
		err = elsewhere.Instead(err, max(0, m.waitLimit(request)-time.Since(began)))
		grant.Elsewhere = err == nil
	}
	if err != nil && ctx.Err() == nil && !request.Forwarded && !errors.Is(err, ErrWithdrawn) {
		m.reportRefusal(request, err)
	}
	return grant, err
}

func (m *Manager) reportRefusal(request Request, err error) {
	m.mu.Lock()
	t := m.tenant(request.Tenant)
	m.mu.Unlock()
	t.metrics.AcquireRefused(err)
	m.config.Events.publish(Refused, func() (info Info) {
		info.Spec.Tenant = request.Tenant
		if checkLabels(request.Options.Labels) == nil {
			info.Spec.Options.Labels = request.Options.Labels
		}
		return info
	}, err)
}

func (m *Manager) waitLimit(request Request) time.Duration {
	if request.MaxWait == nil {
		return m.config.MaxWait
	}
	return min(m.config.MaxWait, *request.MaxWait)
}

func (m *Manager) acquire(ctx context.Context, request Request, elsewhere Elsewhere) (Grant, error) {
	if err := m.config.checkRequest(request); err != nil {
		return Grant{}, err
	}
	spec := lease.Spec{Tenant: request.Tenant, Options: request.Options}
	if spec.Options.TTL == 0 {
		spec.Options.TTL = m.config.TTL
	}
	var plan Plan
	if request.Slots == 0 {
		var err error
		if plan, err = m.browsers.Prepare(spec); err != nil {
			return Grant{}, err
		}
	}
	c, err := m.join(request, spec, plan)
	if err != nil {
		return Grant{}, err
	}
	moved, err := m.await(ctx, c, request, elsewhere)
	if moved {
		_, _ = m.leave(c, ErrWithdrawn) // which is all that it can return
		return Grant{Elsewhere: true}, nil
	}
	return m.leave(c, err)
}

// join makes the caller a waiter on the request's claim, which is new unless this is a retry.
func (m *Manager) join(request Request, spec lease.Spec, plan Plan) (*claim, error) {
	key := requestKey{request.Tenant, request.RequestID}
	room, changed := m.browsers.Room()
	m.mu.Lock()
	defer m.unlock()
	t := m.tenant(request.Tenant)
	if err := m.check(t, spec.Options, request.Slots); err != nil {
		return nil, err
	}
	if c := m.requests[key]; c != nil && (c.lease == nil || !wait.IsOver(c.lease.stopped)) {
		if !reflect.DeepEqual(c.spec, spec) || c.wanted != request.Slots {
			return nil, refuse.Invalid.Errorf("this request_id is in use with other options: make a random one for each lease")
		}
		c.waiters++
		return c, nil
	}
	if wait.IsOver(m.drain) {
		return nil, errDraining
	}

	c := &claim{key: key, tenant: t, spec: spec, plan: plan, pinned: request.Pinned, place: m.placeFor(key), waiters: 1}
	c.wanted = request.Slots
	c.credential = cmp.Or(request.Credential, context.Background())
	c.settled = make(chan struct{})
	m.queue.insert(c)
	if room {
		m.admit(changed)
	}
	if key.id != "" {
		m.requests[key] = c
	}
	if _, waits := t.line.search(c); waits && m.queue.length > m.config.MaxQueue {
		surplus := m.queue.surplus(c)
		m.queue.remove(surplus)
		m.refuse(surplus, refuse.QueueFull.Errorf("%s, and the queue is full (--max-queue %d): try again later",
			m.obstacle(surplus), m.config.MaxQueue))
	}
	m.nudge() // Room may have changed since it was asked
	return c, nil
}

func (m *Manager) placeFor(key requestKey) place {
	if kept, ok := m.places.take(key); ok {
		return kept
	}
	m.serial++
	return place{m.serial, time.Now()}
}

// await returns once the claim is settled or the worker has moved, or else with why the caller stopped waiting.
func (m *Manager) await(ctx context.Context, c *claim, request Request, elsewhere Elsewhere) (moved bool, err error) {
	limit := m.waitLimit(request)
	deadline, told := time.Now().Add(limit), 0
	for {
		m.mu.Lock()
		position, ahead := m.queue.position(c)
		m.mu.Unlock()
		pause := positionInterval
		// The limit is on waiting in the queue. A lease that is being opened is waited for.
		if position > 0 {
			if elsewhere != nil && elsewhere.Try(ahead) {
				return true, nil
			}
			pause = min(pause, time.Until(deadline))
			if pause <= 0 {
				return false, m.waitedTooLong(c, limit)
			}
			if position != told && request.OnQueued != nil {
				request.OnQueued(position)
			}
			told = position
		}
		select {
		case <-c.settled:
			return false, context.Cause(ctx)
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

func (m *Manager) waitedTooLong(c *claim, limit time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.wanted > 0 {
		return refuse.WaitLimit.Errorf("no room for the job within %s: %s", limit, m.obstacle(c))
	}
	return refuse.WaitLimit.Errorf("no lease within %s: %s", limit, m.obstacle(c))
}

// leave takes a waiter off its claim, with the claim's outcome unless it gave up.
func (m *Manager) leave(c *claim, gaveUp error) (Grant, error) {
	m.mu.Lock()
	defer m.unlock()
	c.waiters--
	if gaveUp == nil {
		if c.lease != nil {
			c.delivered = true
			c.lease.Heard()
		}
		return Grant{Lease: c.lease, Slots: c.slots}, c.err
	}
	switch {
	case errors.Is(gaveUp, ErrWithdrawn):
		m.withdraw(c) // any other waiter is an earlier try of the same worker
	case c.waiters == 0 && !c.delivered && !c.withdrawn:
		m.withdraw(c)
		if c.key.id != "" && !errors.Is(gaveUp, refuse.WaitLimit) {
			m.places.put(c.key, c.place)
		}
	}
	return Grant{}, gaveUp
}

// withdraw undoes a claim that nobody wants, however far it has come.
func (m *Manager) withdraw(c *claim) {
	c.withdrawn = true
	m.forget(c)
	if m.queue.remove(c) {
		m.refuse(c, ErrWithdrawn)
		m.nudge() // it may have held others up
	}
	if c.slots != nil {
		c.slots.release()
	}
	if cancel := m.opening[c]; cancel != nil {
		cancel()
	}
	if c.lease != nil {
		c.lease.stop(ErrWithdrawn)
	}
}

// forget frees a claim's request id, unless a newer claim has it.
func (m *Manager) forget(c *claim) {
	if m.requests[c.key] == c {
		delete(m.requests, c.key)
	}
}

func (m *Manager) refuse(c *claim, err error) {
	m.forget(c)
	c.err = err
	close(c.settled)
}

// Grant is a lease or slots here, or the news that another replica has granted them.
type Grant struct {
	Lease     *Lease
	Slots     *Slots
	Elsewhere bool
}

// Elsewhere takes one request to the other replicas of a fleet. It is called on Acquire's goroutine.
type Elsewhere interface {
	// Try is called when the worker would have to wait, and then now and again while it keeps its place, with how many
	// of its tenant are before it. It reports whether another replica has granted the lease.
	Try(ahead int) bool
	// Instead is called when this replica will not keep the worker, who may wait for so much longer. It returns nil if
	// another has granted the lease, and otherwise what to tell the worker.
	Instead(refusal error, wait time.Duration) error
}
