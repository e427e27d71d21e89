package client

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/link"
)

// connection is the worker's end of one CDP connection.
type connection struct {
	*link.Conn
	lease *Lease
	id    string

	opened chan struct{} // closed when the broker has accepted the connection
	accept func()
	// progress is raised by each frame from the broker.
	progress chan struct{}
}

// Connect opens a CDP connection, which sees the lease as a whole browser. A network cut shorter than the TTL only
// delays it. After the last message, Recv returns the lease's end as an *Error. ctx bounds only the opening.
func (l *Lease) Connect(ctx context.Context) (devtools.Conn, error) {
	c := &connection{
		Conn:     link.NewConn(0),
		lease:    l,
		id:       rand.Text(),
		opened:   make(chan struct{}),
		progress: make(chan struct{}, 1),
	}
	c.accept = sync.OnceFunc(func() { close(c.opened) })
	failed := make(chan error, 1)
	if err := l.spawn(func() { failed <- c.keep() }); err != nil {
		return nil, err
	}
	select {
	case <-c.opened:
		return c, nil
	case err := <-failed:
		if err == nil {
			return c, nil // it opened and ended at once
		}
		return nil, err
	case <-ctx.Done():
		_ = c.Close()
		return nil, context.Cause(ctx)
	}
}

// Send answers a command that is too large as the broker would, so that its sender is not left waiting.
func (c *connection) Send(ctx context.Context, command []byte) error {
	if len(command) > devtools.MaxCommandBytes {
		c.Answer(devtools.OversizedReply(command))
		return nil
	}
	for _, attendant := range c.lease.attendants {
		attendant.Observe(command)
	}
	return typedEnd(c.Conn.Send(ctx, command))
}

func (c *connection) Recv(ctx context.Context) ([]byte, error) {
	message, err := c.Conn.Recv(ctx)
	return message, typedEnd(err)
}

func typedEnd(err error) error {
	if last, ok := errors.AsType[*link.EndError](err); ok && last.End.GetLeaseEnd() != nil {
		return endError(last.End.GetLeaseEnd())
	}
	return err
}

// keep gives the connection one stream after another until it has ended.
func (c *connection) keep() error {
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
func (c *connection) outliveLease(ctx context.Context) {
	select {
	case <-c.lease.Done():
	case <-ctx.Done():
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

func (c *connection) serve(ctx context.Context, service v1.LeaseServiceClient, key *v1.LeaseKey) error {
	stream, err := service.Devtools(ctx)
	if err != nil {
		return err
	}
	open := &v1.DevtoolsOpen{Lease: key, ConnectionId: c.id, Received: c.Received()}
	_ = stream.Send(&v1.DevtoolsRequest{Message: &v1.DevtoolsRequest_Open{Open: open}}) // Recv gets the cause
	if err := c.Run(ctx, workerStream{stream, c}, 0); err != nil {
		return err
	}
	// Cancelling the stream now could drop our last frame. The broker ends it when it has that.
	select {
	case <-stream.Context().Done():
	case <-time.After(farewell):
	}
	return nil
}

type workerStream struct {
	stream v1.LeaseService_DevtoolsClient
	conn   *connection
}

func (s workerStream) Send(frame *v1.Frame) error {
	return s.stream.Send(&v1.DevtoolsRequest{Message: &v1.DevtoolsRequest_Frame{Frame: frame}})
}

func (s workerStream) Recv() (*v1.Frame, error) {
	response, err := s.stream.Recv()
	if err == nil {
		s.conn.accept()
		select {
		case s.conn.progress <- struct{}{}:
		default:
		}
	}
	return response.GetFrame(), err
}
