// Package sessions runs the life of leases: the queue, the grant, expiry, the one way out, and the drain.
// It knows neither gRPC nor CDP.
package sessions

import (
	"cmp"
	"context"
	"crypto/subtle"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/metrics"
)

// Config holds a Manager's limits.
type Config struct {
	MaxLeases int           // how many leases may hold capacity at once
	MaxQueue  int           // how many workers may wait
	MaxWait   time.Duration // how long one may wait
	TTL       time.Duration // for a lease that asks for none
	MaxTTL    time.Duration // the longest that a lease may ask for, unless TTL is longer
}

// Manager grants leases and sees each one to its end.
type Manager struct {
	config   Config
	browsers Browsers
	metrics  *metrics.Metrics
	log      *slog.Logger

	life    context.Context // ends when Shutdown has stopped waiting for disposals
	abandon context.CancelFunc
	workers sync.WaitGroup
	wake    chan struct{} // tells dispatch that a claim may now be served
	drain   chan struct{} // closed, under mu, when the drain starts
	drained chan struct{} // closed, under mu, when the drain has no lease left to wait for

	// mu is never held across a call to Browsers or a Scope.
	mu       sync.Mutex
	serial   uint64 // orders claims and leases
	queue    queue
	opening  map[*claim]context.CancelFunc
	leases   map[string]*Lease // active or ending
	ending   int
	requests map[requestKey]*claim
	places   recent[requestKey, place] // of workers that were cut off while they waited
	ends     recent[string, pastLease]
	stopping bool
}

// pastLease is what a worker that comes back late can still learn.
type pastLease struct {
	tenant, secret string
	end            lease.End
}

// New returns a running Manager. Stop it with Shutdown.
func New(config Config, browsers Browsers, m *metrics.Metrics, log *slog.Logger) *Manager {
	manager := &Manager{
		config: config, browsers: browsers, metrics: m, log: log,
		wake: make(chan struct{}, 1), drain: make(chan struct{}), drained: make(chan struct{}),
		opening:  map[*claim]context.CancelFunc{},
		leases:   map[string]*Lease{},
		requests: map[requestKey]*claim{},
		places:   recent[requestKey, place]{keep: config.TTL, limit: 10_000},
		ends:     recent[string, pastLease]{keep: 15 * time.Minute, limit: 10_000},
	}
	manager.life, manager.abandon = context.WithCancel(context.Background())
	m.SetLoad(manager.load())
	manager.workers.Go(manager.dispatch)
	return manager
}

// unlock publishes the effects of a change and lets go of mu.
func (m *Manager) unlock() {
	m.metrics.SetLoad(m.load())
	if closed(m.drain) && m.used() == 0 && !closed(m.drained) {
		close(m.drained)
	}
	m.mu.Unlock()
}

// used counts what holds capacity. An ending lease does, until its disposal is confirmed.
func (m *Manager) used() int { return len(m.opening) + len(m.leases) }

func (m *Manager) load() metrics.Load {
	return metrics.Load{
		MaxLeases: m.config.MaxLeases, Opening: len(m.opening), Active: len(m.leases) - m.ending, Ending: m.ending,
		Queued: len(m.queue),
	}
}

// Status says how full a Manager is.
type Status struct {
	MaxLeases int
	Leases    int // opening, active or ending
	Queued    int
	Draining  bool
}

// Status reports the load now.
func (m *Manager) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Status{MaxLeases: m.config.MaxLeases, Leases: m.used(), Queued: len(m.queue), Draining: closed(m.drain)}
}

// Find returns a lease to its holder. For one that was disposed of not long ago, the error is its lease.End.
// A wrong secret reads like an unknown id.
func (m *Manager) Find(id, secret string) (*Lease, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.leases[id]; l != nil && sameSecret(l.secret, secret) {
		return l, nil
	}
	if past, ok := m.ends.get(id); ok && sameSecret(past.secret, secret) {
		return nil, past.end
	}
	// The id is not repeated: a caller who mixed the two up would find the secret in its logs.
	return nil, lease.ErrNotFound.Errorf("no lease has this id and secret: it ended long ago, or the broker has restarted")
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// Revoke ends one of a tenant's leases. Revoking a lease that has already ended changes nothing.
func (m *Manager) Revoke(tenant, id, message string) error {
	if err := checkText("the message", message, maxMessageBytes); err != nil {
		return err
	}
	m.mu.Lock()
	l := m.leases[id]
	past, remembered := m.ends.get(id)
	m.mu.Unlock()
	switch {
	case l != nil && l.spec.Tenant == tenant:
		l.stop(lease.End{Reason: lease.Revoked, Message: cmp.Or(message, "an operator revoked the lease")})
		<-l.Done()
		return nil
	case remembered && past.tenant == tenant:
		return nil
	}
	return lease.ErrNotFound.Errorf("there is no lease %.64q", id)
}

// List describes a tenant's leases, oldest first: at most limit of those whose Serial is above after.
func (m *Manager) List(tenant string, after uint64, limit int) []Info {
	var found []*Lease
	m.mu.Lock()
	for _, l := range m.leases {
		if l.serial > after && l.spec.Tenant == tenant {
			found = append(found, l)
		}
	}
	m.mu.Unlock()
	slices.SortFunc(found, func(a, b *Lease) int { return cmp.Compare(a.serial, b.serial) })
	infos := make([]Info, min(limit, len(found)))
	for i := range infos {
		infos[i] = found[i].info()
	}
	return infos
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
