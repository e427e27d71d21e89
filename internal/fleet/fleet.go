// Package fleet knows a broker's peers: where they are, which of them made a lease id, and which have room.
// A lease id only selects among the peers that the operator has named. It never holds an address.
package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// patience is how long a peer may take to answer, and how long a request waits for an unknown one to turn up.
const patience = 3 * time.Second

// ValidName matches a replica's name, which is part of lease ids, and so of URLs and file names.
var ValidName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,69}$`)

// ID names one run of a replica. Its leases' ids start with it.
type ID string

// Name is the part that stays when the replica restarts.
func (id ID) Name() string { return string(id[:max(0, strings.LastIndexByte(string(id), '-'))]) }

// Config describes a fleet as one replica sees it.
type Config struct {
	Name  string
	Peers []string // the HOST:PORT of gRPC; a host name stands for all its addresses, which may include this replica's

	// TLS configures a connection to a peer that was found under a host name. Nil means clear text.
	TLS func(host string) *tls.Config
	// ClearText allows that beyond loopback.
	ClearText bool

	Metrics *metrics.Metrics
	Log     *slog.Logger

	// Resolve and Dial stand in for the network, if set.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// Fleet follows the peers until Close.
type Fleet struct {
	config Config
	id     ID
	stop   func()
	wake   chan struct{}

	resolved map[string]resolution // by entry of Config.Peers; only the survey uses it

	mu       sync.Mutex
	peers    map[netip.AddrPort]*Peer // with this replica itself
	gone     map[ID]time.Time         // runs that are known to be over
	surveyed chan struct{}            // closed at the end of the next survey to begin
}

// Start begins to follow the peers.
func Start(config Config) *Fleet {
	if config.Resolve == nil {
		config.Resolve = net.DefaultResolver.LookupNetIP
	}
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: patience}).DialContext
	}
	f := &Fleet{
		config: config, id: ID(config.Name + "-" + strings.ToLower(rand.Text()[:5])),
		wake: make(chan struct{}, 1), surveyed: make(chan struct{}),
		resolved: map[string]resolution{}, peers: map[netip.AddrPort]*Peer{}, gone: map[ID]time.Time{},
	}
	f.stop = wait.Background(f.follow)
	return f
}

// Close disconnects from the peers. It can be called twice.
func (f *Fleet) Close() { f.stop() }

// ID is this replica's.
func (f *Fleet) ID() ID { return f.id }

// Member is another replica as it was last seen.
type Member struct {
	*Peer
	State
}

// Members lists the other replicas, whether they answer or not, by name. One with several addresses is listed once.
func (f *Fleet) Members() []Member {
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []Member
	for _, p := range f.peers {
		if p.state.ID != f.id && !f.hasTwin(p) {
			all = append(all, Member{p, p.state})
		}
	}
	slices.SortFunc(all, func(a, b Member) int { return cmp.Or(cmp.Compare(a.ID, b.ID), a.Address.Compare(b.Address)) })
	return all
}

// hasTwin reports whether another address stands for p's replica. A host often has an address of each family, and
// listens on one.
func (f *Fleet) hasTwin(p *Peer) bool {
	for _, other := range f.peers {
		sameRun := other.state.ID == p.state.ID && p.state.ID != ""
		otherFamily := p.state.ID == "" && other.entry == p.entry && other.Address.Addr().Is4() != p.Address.Addr().Is4()
		better := p.state.Err != nil || other.Address.Compare(p.Address) < 0
		if (sameRun || otherFamily) && other.state.Err == nil && better {
			return true
		}
	}
	return false
}

// Refresh waits for fresh news of the peers.
func (f *Fleet) Refresh(ctx context.Context) error {
	f.mu.Lock()
	surveyed := f.surveyed
	f.mu.Unlock()
	wait.Offer(f.wake, struct{}{})
	wait.On(ctx, surveyed)
	return ctx.Err()
}

// Find returns the peer that made a lease. The error is refuse.NoLease only if that run of the replica is known to
// be over, since a worker gives up its lease on that. One that was never seen may be too new for DNS.
func (f *Fleet) Find(ctx context.Context, id ID) (Member, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for fresh := false; ; fresh = true {
		members := f.Members()
		at := slices.IndexFunc(members, func(m Member) bool { return m.ID == id })
		restarted := id.Name() == f.id.Name() ||
			slices.ContainsFunc(members, func(m Member) bool { return m.ID.Name() == id.Name() && m.Err == nil })
		switch {
		case at >= 0 && members[at].Err == nil:
			return members[at], nil
		case restarted && (f.isGone(id) || at < 0 && fresh):
			return Member{}, refuse.NoLease.Errorf("the lease ended when its replica %s restarted", id.Name())
		case f.isGone(id):
			return Member{}, refuse.NoLease.Errorf("the lease ended when its replica %s stopped", id.Name())
		case f.Refresh(ctx) == nil:
		case at >= 0:
			const silent = "the lease's replica %s does not answer: %v"
			return Member{}, refuse.ReplicaUnreachable.Errorf(silent, id.Name(), members[at].Err)
		default:
			const unknown = "the lease's replica %s is not among the peers of %s"
			return Member{}, refuse.ReplicaUnreachable.Errorf(unknown, id.Name(), f.id.Name())
		}
	}
}

// Named returns the peer that answers to a name.
func (f *Fleet) Named(ctx context.Context, name string) (Member, error) {
	if err := f.Refresh(ctx); err != nil {
		return Member{}, err
	}
	names := []string{f.id.Name()}
	for _, m := range f.Members() {
		if m.Err == nil && m.ID.Name() == name {
			return m, nil
		} else if m.Err == nil {
			names = append(names, m.ID.Name())
		}
	}
	slices.Sort(names)
	return Member{}, refuse.Invalid.Errorf("no replica %.80q answers; these do: %s", name, strings.Join(names, ", "))
}

func (f *Fleet) isGone(id ID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.gone[id].IsZero()
}
