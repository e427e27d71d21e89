package client

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

// resumable is the worker's end of a connection that outlives its streams.
type resumable struct {
	*link.Conn
	lease *Lease
	id    string
	open  openFunc

	opened chan struct{} // closed when the broker has accepted the connection
	accept func()
	// progress is raised by each frame from the broker.
	progress chan struct{}
}

// openFunc opens one stream for a connection.
type openFunc func(context.Context, v1.LeaseServiceClient, *v1.DevtoolsOpen) (*openStream, error)

type openStream struct {
	grpc.ClientStream
	frames link.Stream
}

func (l *Lease) newResumable(window uint64, open openFunc) *resumable {
	c := &resumable{
		Conn: link.NewConn(window, 0), lease: l, id: rand.Text(), open: open,
		opened: make(chan struct{}), progress: make(chan struct{}, 1),
	}
	c.accept = sync.OnceFunc(func() { close(c.opened) })
	return c
}

// keep gives the connection one stream after another until it has ended.
func (c *resumable) keep() error {
	ctx, cancel := context.WithCancelCause(context.Background())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() {
		c.outliveLease(ctx)
		cancel(c.lease.Err())
	})
	err := c.lease.keepStream(ctx, c.serve)
	if errors.Is(err, ErrNotFound) {
		select {
		case <-ctx.Done(): // Hold is about to learn why the lease is gone
			err = context.Cause(ctx)
		case <-time.After(2 * farewell):
		}
	}
	if err != nil {
		c.Abort(err)
	}
	return err
}

// outliveLease returns when the connection should stop waiting for its last frame. The lease's end comes on another
// stream, and must not overtake replies, so the connection goes on for as long as frames keep arriving.
func (c *resumable) outliveLease(ctx context.Context) {
	if !wait.On(ctx, c.lease.Done()) {
		return
	}
	if err := c.lease.Err(); errors.Is(err, ErrUnreachable) || errors.Is(err, ErrNotFound) {
		return
	}
	for {
		select {
		case <-c.progress:
		case <-time.After(farewell):
			return
		case <-ctx.Done():
			return
		}
	}
}

func (c *resumable) serve(ctx context.Context, service v1.LeaseServiceClient, key *v1.LeaseKey) error {
	stream, err := c.open(ctx, service, &v1.DevtoolsOpen{Lease: key, ConnectionId: c.id, Received: c.Received()})
	if err != nil {
		return err
	}
	prodder := newProdder(ctx, c.lease.channel)
	defer prodder.stop()
	if err := c.Run(ctx, watchedStream{stream.frames, c, prodder}, 0); err != nil {
		return err
	}
	// Cancelling the stream now could drop our last frame. The broker ends it when it has that.
	wait.AtMost(farewell, stream.Context().Done())
	return nil
}

type watchedStream struct {
	link.Stream
	conn    *resumable
	prodder *prodder
}

func (s watchedStream) Send(frame *v1.Frame) error {
	s.prodder.sending(frame)
	return s.Stream.Send(frame)
}

func (s watchedStream) Recv() (*v1.Frame, error) {
	frame, err := s.Stream.Recv()
	if err == nil {
		s.conn.accept()
		s.prodder.heard()
		wait.Offer(s.conn.progress, struct{}{})
	}
	return frame, err
}

// carry calls serve with a stream that a cut only delays. If the broker gives that one up while the lease lives, serve
// gets another.
func carry[In, Out any](ctx context.Context, l *Lease, kind v1.LinkKind, serve func(link.Messages[In, Out]) error) {
	for pace := newPace(); ; {
		c := l.newResumable(link.Window, openLink(kind))
		if l.spawn(func() { _ = c.keep() }) != nil { // Recv gets keep's error
			return
		}
		err := serve(link.Carry[In, Out](ctx, c.Conn))
		_ = c.Close()
		if status.Code(err) == codes.Unimplemented {
			l.warn("the broker is older than this client, so localhost, uploads and downloads do not work: upgrade it")
		}
		lost := errors.Is(err, ErrNotFound) || errors.Is(err, ErrConnection)
		if !lost || !pace.wait(ctx) {
			return
		}
	}
}

func openLink(kind v1.LinkKind) openFunc {
	return func(ctx context.Context, service v1.LeaseServiceClient, at *v1.DevtoolsOpen) (*openStream, error) {
		stream, err := service.Link(ctx)
		if err != nil {
			return nil, err
		}
		open := &v1.LinkOpen{Lease: at.GetLease(), ConnectionId: at.GetConnectionId(), Received: at.GetReceived(), Kind: kind}
		_ = stream.Send(&v1.LinkRequest{Message: &v1.LinkRequest_Open{Open: open}}) // Recv gets the cause
		return &openStream{stream, link.Frames(stream, func(frame *v1.Frame) *v1.LinkRequest {
			return &v1.LinkRequest{Message: &v1.LinkRequest_Frame{Frame: frame}}
		})}, nil
	}
}
