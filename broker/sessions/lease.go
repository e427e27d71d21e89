package sessions

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Lease is a granted lease, as its holder sees it.
type Lease struct {
	// Fixed before the lease is listed.
	spec       lease.Spec
	secret     string
	pinned     bool
	credential context.Context
	listed     time.Time // differs for each lease, so that it can order lists
	created    time.Time
	waited     time.Duration
	scope      Scope

	heard atomic.Int64 // the age of the lease when its worker was last heard from

	// Owned by the Manager's dispatch.
	commands int64
	active   time.Time // when that count was last seen to change

	stopOnce sync.Once
	end      lease.End     // set before stopped is closed
	stopped  chan struct{} // closed when there is cause to end

	warning string          // set before life ends
	life    context.Context // ends when the scope has been told and has settled
	finish  context.CancelFunc
}

// idLength is that of the random end of a lease id.
const idLength = 12

// PrefixOf returns the Config.IDPrefix with which a lease id was made.
func PrefixOf(id string) string { return id[:max(0, len(id)-idLength)] }

func newLease(idPrefix string, c *claim) *Lease {
	spec := c.spec
	spec.ID = idPrefix + strings.ToLower(rand.Text()[:idLength])
	l := &Lease{spec: spec, secret: rand.Text(), pinned: c.pinned, credential: c.credential, stopped: make(chan struct{})}
	l.life, l.finish = context.WithCancel(context.Background())
	return l
}

// open may leave a scope even if it fails.
func (l *Lease) open(ctx context.Context, plan Plan) error {
	return contain.Run(func() (err error) {
		l.scope, err = plan.Open(ctx, l.spec.ID, l.stop)
		if l.scope != nil {
			l.created = time.Now()
		}
		return err
	})
}

var endWithdrawn = lease.End{Reason: lease.Revoked, Message: "the token that took it was removed"}

// stop is the one way out. The first cause wins. It takes no lock of the Manager's, so anyone may call it anywhere.
func (l *Lease) stop(end lease.End) {
	l.stopOnce.Do(func() {
		l.end = end
		if l.credential.Err() != nil { // which has also cut its streams, and they may be the first to say so
			l.end = endWithdrawn
		}
		close(l.stopped)
	})
}

// ID is the lease's public name.
func (l *Lease) ID() string { return l.spec.ID }

// Tenant is whose the lease is.
func (l *Lease) Tenant() string { return l.spec.Tenant }

// Secret proves that a caller holds the lease.
func (l *Lease) Secret() string { return l.secret }

// TTL is how long the lease outlives the last call to Heard.
func (l *Lease) TTL() time.Duration { return l.spec.Options.TTL }

// Placement says where the lease lives.
func (l *Lease) Placement() lease.Placement { return l.scope.Placement() }

// Heard renews the lease.
func (l *Lease) Heard() { l.heard.Store(int64(time.Since(l.created))) }

func (l *Lease) lastHeard() time.Time { return l.created.Add(time.Duration(l.heard.Load())) }

// Release ends the lease cleanly, unless it has already ended. It does not wait.
func (l *Lease) Release() {
	l.stop(lease.End{Reason: lease.Released, Message: "the worker released the lease"})
}

// Drop ends a pinned lease whose worker has gone without a word, unless it has already ended.
func (l *Lease) Drop() {
	l.stop(lease.End{Reason: lease.Expired, Message: "its client's socket ended without a close frame"})
}

// Done is closed when the lease has ended and its connections have been stopped. Disposal may still be under way.
func (l *Lease) Done() <-chan struct{} { return l.life.Done() }

// AfterEnd calls f in a goroutine of its own once Done is closed, unless stop is called first.
func (l *Lease) AfterEnd(f func()) (stop func() bool) { return context.AfterFunc(l.life, f) }

// End says how the lease ended, or is nil while it runs.
func (l *Lease) End() *lease.End {
	if !wait.IsOver(l.stopped) {
		return nil
	}
	end := l.end
	if l.life.Err() != nil {
		end.Warning = l.warning
	}
	return &end
}

// Connect opens one more CDP connection. If the lease has ended, the error is its lease.End.
func (l *Lease) Connect(ctx context.Context) (devtools.Conn, error) {
	if end := l.End(); end != nil {
		return nil, *end
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer l.AfterEnd(cancel)()
	conn, err := l.scope.Connect(ctx)
	if end := l.End(); err != nil && end != nil {
		return nil, *end
	}
	return conn, err
}

// Info describes a lease to anyone who may list it.
type Info struct {
	Spec      lease.Spec // without launch flags, which may hold a proxy's password
	BrowserID string
	Rung      int
	Created   time.Time // grows with each grant
	Waited    time.Duration
	Expires   time.Time // zero if the lease is pinned or has ended
	Usage     lease.Usage
	End       *lease.End // nil while it runs
}

func (l *Lease) info() Info {
	placement := l.Placement()
	info := Info{
		Spec: l.spec, BrowserID: placement.BrowserID, Rung: placement.Rung, Created: l.listed,
		Usage: l.scope.Usage(), End: l.End(),
	}
	info.Waited, info.Spec.Options.LaunchFlags = l.waited, nil
	if info.End == nil && !l.pinned {
		info.Expires = l.lastHeard().Add(l.TTL())
	}
	return info
}
