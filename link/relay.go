package link

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/devtools"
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
	settled chan struct{} // closed when the worker is owed nothing more
	settle  func()
}

func newRelay(k key) *relay {
	r := &relay{
		key:     k,
		conn:    NewConn(devtools.MaxCommandBytes),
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
	var pumps sync.WaitGroup
	pumps.Go(r.pumpCommands)
	pumps.Go(r.pumpReplies)
	r.drop(r.keep())
	r.conn.Abort(context.Cause(r.ctx))
	pumps.Wait()
}

// keep returns when the relay should go. Even a finished one stays for a TTL: if its last frame was lost, the worker
// resumes, and a new connection of the same name would run its commands again.
func (r *relay) keep() error {
	ended := r.upstream.Ended
	var overdue <-chan time.Time
	for {
		var unattended <-chan time.Time
		if r.streams.Load() == 0 {
			unattended = time.After(r.upstream.TTL)
		}
		select {
		case <-r.changed:
		case <-ended:
			ended, overdue = nil, time.After(r.upstream.TTL)
		case <-unattended:
			return errAbandoned
		case <-overdue:
			return errAbandoned
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
	}
}

func (r *relay) pumpCommands() {
	for {
		command, err := r.conn.Recv(r.ctx)
		if err != nil {
			_ = r.upstream.Conn.Close()
			return
		}
		// A failed Send means that upstream is ending. It stays open until pumpReplies has read it out.
		_ = r.upstream.Conn.Send(r.ctx, command)
	}
}

func (r *relay) pumpReplies() {
	for {
		message, err := r.upstream.Conn.Recv(r.ctx)
		if err != nil {
			if r.ctx.Err() == nil {
				r.conn.End(r.upstream.Ending(err))
			}
			return
		}
		if r.conn.Send(r.ctx, message) != nil {
			return
		}
	}
}
