package client

import (
	"context"
	"sync"
	"time"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/backoff"
)

const (
	firstRetry   = 20 * time.Millisecond
	slowestRetry = 400 * time.Millisecond
)

// StreamFunc opens one stream of a lease with ctx, and serves it until it breaks.
type StreamFunc func(ctx context.Context, service v1.LeaseServiceClient, key *v1.LeaseKey) error

// KeepStream calls serve again each time that the network cuts it off, which includes a link that has gone silent.
// serve must return gRPC's errors as they are. KeepStream returns any other result of serve, or the cause when ctx or
// the lease ends.
func (l *Lease) KeepStream(ctx context.Context, serve StreamFunc) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.ctx, func() { cancel(l.Err()) })()
	return l.keepStream(ctx, serve)
}

// keepStream does not stop at the lease's end.
func (l *Lease) keepStream(ctx context.Context, serve StreamFunc) error {
	for pace := newPace(); ; {
		attempt, cancel := context.WithCancel(ctx)
		unwatch := context.AfterFunc(l.streams.current(), cancel)
		err := serve(attempt, l.service, l.key())
		unwatch()
		cancel()
		if !isCut(err) {
			return l.client.typed(err)
		}
		if !pace.wait(ctx) {
			return context.Cause(ctx)
		}
	}
}

// streams restarts all of a lease's streams. Only Hold has heartbeats, so it finds a dead link for the others.
type streams struct {
	mu     sync.Mutex
	ctx    context.Context
	cancel context.CancelFunc
}

// current returns a context that ends at the next restart.
func (s *streams) current() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx == nil {
		s.ctx, s.cancel = context.WithCancel(context.Background())
	}
	return s.ctx
}

func (s *streams) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx != nil {
		s.cancel()
		s.ctx = nil
	}
}

// pace spaces out attempts. The first needs no pause, nor does one after an attempt that lasted.
type pace struct {
	backoff backoff.Backoff
	began   time.Time
}

func newPace() *pace {
	return &pace{backoff: backoff.Backoff{First: firstRetry, Most: slowestRetry, Jitter: true}}
}

// wait reports false if ctx ended first.
func (p *pace) wait(ctx context.Context) bool {
	if time.Since(p.began) > slowestRetry {
		p.backoff.Reset()
	} else {
		p.backoff.Wait(ctx)
	}
	p.began = time.Now()
	return ctx.Err() == nil
}
