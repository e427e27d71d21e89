package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/awake"
)

// relay joins the broker's end of a connection to its upstream, and decides how long the two are kept.
type relay struct {
	key  key
	conn *Conn
	ctx  context.Context
	drop context.CancelCauseFunc

	started  chan struct{} // closed when upstream or err is set
	upstream Upstream
	err      error

	streams atomic.Int32
	changed signal        // streams has changed
	settled chan struct{} // closed when nothing is left to send to the worker
	settle  func()
}

func newRelay(k key, window uint64) *relay {
	r := &relay{
		key:     k,
		conn:    NewConn(window, devtools.MaxCommandBytes),
		started: make(chan struct{}),
		changed: newSignal(),
		settled: make(chan struct{}),
	}
	r.ctx, r.drop = context.WithCancelCause(context.Background())
	r.settle = sync.OnceFunc(func() { close(r.settled) })
	return r
}

func (r *relay) serve(ctx context.Context, stream Stream, received uint64) error {
	r.streams.Add(1)
	r.changed.raise()
	defer r.changed.raise()
	defer r.streams.Add(-1)
	err := r.conn.Run(ctx, stream, received)
	if errors.Is(err, io.EOF) || errors.Is(err, errReplaced) {
		// A stream that stops with no last frame may be resumed. That matters if a delayed one replaced a live one.
		return nil
	}
	if err == nil {
		r.settle()
	}
	return err
}

func (r *relay) run() {
	var serving sync.WaitGroup
	serving.Go(func() { r.upstream.Serve(r.ctx, r.conn) })
	r.drop(r.keep())
	r.conn.Abort(context.Cause(r.ctx))
	serving.Wait()
}

// keep returns when the relay should go. Even a finished one stays for a TTL: if its last frame was lost, the worker
// resumes, and a new connection of the same name would run its commands again.
func (r *relay) keep() error {
	var clock awake.Clock
	var unattendedSince, endedAt time.Time
	ended := r.upstream.Ended
	for {
		if r.streams.Load() == 0 {
			unattendedSince = cmp.Or(unattendedSince, time.Now())
		}
		since := cmp.Or(unattendedSince, endedAt)
		if !endedAt.IsZero() && endedAt.Before(since) {
			since = endedAt
		}
		var due <-chan time.Time
		if !since.IsZero() {
			left := r.upstream.TTL - clock.Since(since)
			if left <= 0 {
				return errAbandoned
			}
			due = clock.After(left)
		}
		select {
		case <-r.changed:
			unattendedSince = time.Time{}
		case <-ended:
			ended, endedAt = nil, time.Now()
		case <-due:
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
	}
}
