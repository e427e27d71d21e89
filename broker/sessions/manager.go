// Package sessions runs the life of leases: the queue, the grant, expiry, the one way out, and the drain.
// It knows neither gRPC nor CDP.
package sessions

import (
	"cmp"
	"container/list"
	"context"
	"crypto/subtle"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Config holds a Manager's limits.
type Config struct {
	MaxLeases int           // how many leases may hold capacity at once
	MaxQueue  int           // how many workers may wait
	MaxWait   time.Duration // how long one may wait
	TTL       time.Duration // for a lease that asks for none
	MaxTTL    time.Duration // the longest that a lease may ask for, unless TTL is longer
	MaxAge    time.Duration // after which a lease ends, whatever its worker does; 0 sets no limit

	IDPrefix string  // starts each lease id; in a fleet it names the replica
	Events   *Events // optional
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
	serial   uint64 // orders claims and turns
	tenants  map[string]*tenant
	queue    queue
	opening  map[*claim]context.CancelFunc
	leases   map[string]*Lease // active or ending
	requests map[requestKey]*claim
	places   recent[requestKey, place] // of workers that were cut off while they waited
	ends     recent[string, pastLease]

	idleSlots  int   // of all jobs
	lastListed int64 // the latest Info.Created, in Unix nanoseconds
	drainBegan time.Time
	stopping   bool
}

// pastLease is what a worker that comes back late can still learn.
type pastLease struct {
	tenant, secret string
	end            lease.End
}

// New returns a running Manager. Stop it with Shutdown.
func New(config Config, browsers Browsers, m *metrics.Metrics, log *slog.Logger) *Manager {
	config.Events = cmp.Or(config.Events, &Events{})
	manager := &Manager{
		config: config, browsers: browsers, metrics: m, log: log,
		wake: make(chan struct{}, 1), drain: make(chan struct{}), drained: make(chan struct{}),
		tenants:  map[string]*tenant{},
		opening:  map[*claim]context.CancelFunc{},
		leases:   map[string]*Lease{},
		requests: map[requestKey]*claim{},
		places:   recent[requestKey, place]{keep: config.TTL, limit: 10_000, index: map[requestKey]*list.Element{}},
		ends:     recent[string, pastLease]{keep: 15 * time.Minute, limit: 10_000, index: map[string]*list.Element{}},
	}
	manager.life, manager.abandon = context.WithCancel(context.Background())
	m.Capacity.Set(float64(config.MaxLeases))
	manager.workers.Go(manager.dispatch)
	return manager
}

// unlock lets go of mu after a change that may have finished the drain.
func (m *Manager) unlock() {
	if wait.IsOver(m.drain) && m.used() == 0 && !wait.IsOver(m.drained) {
		close(m.drained)
	}
	m.mu.Unlock()
}

// used counts what holds capacity. An ending lease does, until its disposal is confirmed.
func (m *Manager) used() int { return len(m.opening) + len(m.leases) }

// free is the capacity that no lease holds and no job has set aside. Restore may take it below 0.
func (m *Manager) free() int { return m.config.MaxLeases - m.used() - m.idleSlots }

// Status says how full a Manager is.
type Status struct {
	MaxLeases  int
	Leases     int // opening, active or ending
	IdleSlots  int // set aside for jobs, and not in use
	Queued     int
	Draining   bool
	DrainBegan time.Time
}

// Status reports the load now.
func (m *Manager) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Status{
		MaxLeases: m.config.MaxLeases, Leases: m.used(), IdleSlots: m.idleSlots, Queued: m.queue.length,
		Draining: wait.IsOver(m.drain), DrainBegan: m.drainBegan,
	}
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
	return nil, ErrNoLease
}

// ErrNoLease does not repeat the id: a caller who mixed it up with the secret would find that in its logs.
var ErrNoLease = refuse.NoLease.Errorf(
	"there is no such lease: it ended long ago, the broker has restarted, or the secret is wrong")

// Get returns a lease that is listed, or nil. It is for callers who have been found to see its tenant.
func (m *Manager) Get(id string) *Lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leases[id]
}

// Owner returns the tenant of a lease that is listed, or was disposed of not long ago.
func (m *Manager) Owner(id string) (tenant string, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.leases[id]; l != nil {
		return l.spec.Tenant, true
	}
	past, known := m.ends.get(id)
	return past.tenant, known
}

// Ended says how a tenant's lease has ended, if it is listed or was disposed of not long ago.
func (m *Manager) Ended(tenant, id string) *lease.End {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.leases[id]; l != nil && l.spec.Tenant == tenant {
		return l.End()
	}
	if past, known := m.ends.get(id); known && past.tenant == tenant {
		return &past.end
	}
	return nil
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// Revoke ends a lease. Revoking one that has already ended changes nothing.
func (m *Manager) Revoke(id, message string) error {
	if err := checkText("the message", message, maxMessageBytes); err != nil {
		return err
	}
	if l := m.Get(id); l != nil {
		l.stop(lease.End{Reason: lease.Revoked, Message: cmp.Or(message, "an operator revoked the lease")})
		<-l.Done()
	} else if _, known := m.Owner(id); !known {
		return ErrNoLease
	}
	return nil
}

// Cursor is a place in the order of lists. It means the same on every replica.
type Cursor struct {
	Created time.Time
	ID      string
}

// Compare orders older leases first.
func (c Cursor) Compare(other Cursor) int {
	return cmp.Or(c.Created.Compare(other.Created), cmp.Compare(c.ID, other.ID))
}

func (l *Lease) cursor() Cursor { return Cursor{l.listed, l.ID()} }

// List describes the leases of the tenants that sees accepts, oldest first: at most limit of those after a cursor.
func (m *Manager) List(sees func(tenant string) bool, after Cursor, limit int) []Info {
	var found []*Lease
	m.mu.Lock()
	for _, l := range m.leases {
		if l.cursor().Compare(after) > 0 && sees(l.spec.Tenant) {
			found = append(found, l)
		}
	}
	m.mu.Unlock()
	slices.SortFunc(found, func(a, b *Lease) int { return a.cursor().Compare(b.cursor()) })
	infos := make([]Info, min(limit, len(found)))
	for i := range infos {
		infos[i] = found[i].info()
	}
	return infos
}
