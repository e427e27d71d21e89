package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/fileagent"
)

// farewell bounds the wait for the broker where the caller gave no deadline. The TTL ends the lease anyway.
const farewell = 2 * time.Second

// saveTime covers the 10 seconds that a broker allows for reading a context, and the writing of its profile.
const saveTime = 15 * time.Second

// folderTime covers the browser's exit, and the way back of its profile on a slow link.
const folderTime = 10 * time.Minute

// Lease is a claim on a private part of a browser. It is renewed and resumed until it is released or ends.
type Lease struct {
	profile *fileagent.Profile // nil without a ProfileFolder
	client  *Client
	service v1.LeaseServiceClient
	channel channel
	warn    func(text string)
	asked   *v1.LeaseOptions

	granted    chan struct{} // closed when grant is set
	grant      *v1.Grant
	attendants []Attendant // fixed before Acquire returns

	ctx       context.Context // ends with the lease; its cause is Err
	end       context.CancelCauseFunc
	releasing context.Context
	release   context.CancelFunc
	streams   streams

	mu      sync.Mutex     // orders parts.Go before parts.Wait
	parts   sync.WaitGroup // connections, local servers and attendants
	stopped chan struct{}  // closed when the lease has ended and its parts have stopped
}

// Acquire waits for a lease. ctx bounds the wait, not the lease, which lasts until Release.
func (c *Client) Acquire(ctx context.Context, options LeaseOptions) (*Lease, error) {
	if options.NoTunnel && len(options.Expose) > 0 {
		return nil, &Error{ErrInvalid, "--expose needs the tunnel that --no-tunnel turns off"}
	}
	profile, err := options.openProfileFolder(ctx)
	if err != nil {
		return nil, err
	}
	home, vacate, err := c.conn.lines.house()
	if err != nil {
		profile.Close()
		return nil, err
	}
	l := &Lease{
		client:  c,
		service: v1.NewLeaseServiceClient(home),
		channel: home,
		warn:    options.warn,
		asked:   options.message(),
		profile: profile,
		granted: make(chan struct{}),
		stopped: make(chan struct{}),
	}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.releasing, l.release = context.WithCancel(context.Background())
	leave := func() {
		vacate()
		profile.Close()
	}
	if err := c.spawn(func() { l.live(options, leave) }); err != nil {
		leave()
		return nil, err
	}
	select {
	case <-l.granted:
	case <-l.Done():
		return nil, cmp.Or(context.Cause(c.ctx), l.Err())
	case <-ctx.Done():
		l.abandon()
		return nil, context.Cause(ctx)
	}
	if err := l.startCompanions(ctx, options.companions()); err != nil {
		l.abandon()
		return nil, err
	}
	return l, nil
}

func (l *Lease) live(options LeaseOptions, leave func()) {
	defer close(l.stopped)
	defer leave()
	defer context.AfterFunc(l.client.ctx, l.abandon)()
	cause := newHolder(l, options).run()
	l.mu.Lock()
	l.end(cause)
	l.mu.Unlock()
	l.parts.Wait()
}

func (l *Lease) startCompanions(ctx context.Context, companions []Companion) error {
	for _, companion := range companions {
		attendant, err := companion.Start(ctx, l)
		if err != nil {
			return err
		}
		if attendant == nil {
			continue
		}
		if err := l.spawn(func() { <-l.Done(); attendant.Stop() }); err != nil {
			attendant.Stop()
			return err
		}
		l.attendants = append(l.attendants, attendant)
	}
	return nil
}

// ID is the lease's public id.
func (l *Lease) ID() string { return l.grant.GetId() }

// Grant tells the TTL, the capabilities, the browser's version and notices for the user. It holds the lease's secret,
// and must not be changed.
func (l *Lease) Grant() *v1.Grant { return l.grant }

// Done is closed when the lease has ended.
func (l *Lease) Done() <-chan struct{} { return l.ctx.Done() }

// Err is nil until Done is closed, and then says why. A clean end matches ErrReleased.
func (l *Lease) Err() error { return context.Cause(l.ctx) }

// Release ends the lease and waits until the broker confirms it and the lease's connections have stopped. It returns
// nil after a clean end, and otherwise why the lease ended. If ctx ends first, the lease is left to expire. Release
// can be called twice.
func (l *Lease) Release(ctx context.Context) error {
	l.release()
	if !wait.On(ctx, l.Done()) {
		l.end(ended(ErrUnreachable, "the broker has not confirmed the release, so the lease is left to expire"))
	}
	wait.On(ctx, l.stopped)
	if errors.Is(l.Err(), ErrReleased) {
		return nil
	}
	return l.Err()
}

// SaveTime is how long the broker may spend on saving a profile or evidence before it confirms a release. Allow for it
// in the context of Release.
func (l *Lease) SaveTime() time.Duration {
	if l.asked.GetProfileFolder() != "" {
		return folderTime
	}
	if l.asked.GetSaveProfile() || l.asked.GetEvidence().GetMode() != EvidenceOff {
		return saveTime
	}
	return 0
}

// abandon releases a lease that nobody will use.
func (l *Lease) abandon() {
	ctx, cancel := context.WithTimeout(context.Background(), farewell+l.SaveTime())
	defer cancel()
	_ = l.Release(ctx)
}

// spawn runs f as one of the lease's parts.
func (l *Lease) spawn(f func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.parts.Go(f)
	}
	return l.Err()
}

func (l *Lease) key() *v1.LeaseKey {
	return &v1.LeaseKey{Id: l.grant.GetId(), Secret: l.grant.GetSecret()}
}
