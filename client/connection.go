package client

import (
	"context"
	"errors"
	"net"

	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

// connection is the worker's end of one CDP connection.
type connection struct{ *resumable }

// Connect opens a CDP connection, which sees the lease as a whole browser. A network cut shorter than the TTL only
// delays it. After the last message, Recv returns the lease's end as an *Error. ctx bounds only the opening.
func (l *Lease) Connect(ctx context.Context) (devtools.Conn, error) {
	c := &connection{l.newResumable(link.DevtoolsWindow, openDevtools)}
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
	c.lease.Observe(command)
	return typedEnd(c.Conn.Send(ctx, command))
}

// Observe shows the lease's companions a CDP command, such as one that a driver is about to send for its client.
func (l *Lease) Observe(command []byte) {
	for _, attendant := range l.attendants {
		attendant.Observe(command)
	}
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

func openDevtools(ctx context.Context, service v1.LeaseServiceClient, open *v1.DevtoolsOpen) (*openStream, error) {
	stream, err := service.Devtools(ctx)
	if err != nil {
		return nil, err
	}
	_ = stream.Send(&v1.DevtoolsRequest{Message: &v1.DevtoolsRequest_Open{Open: open}}) // Recv gets the cause
	return &openStream{stream, link.Frames(stream, func(frame *v1.Frame) *v1.DevtoolsRequest {
		return &v1.DevtoolsRequest{Message: &v1.DevtoolsRequest_Frame{Frame: frame}}
	})}, nil
}

// DialDriver opens an HTTP/1.1 connection to the lease's driver. A network cut shorter than the TTL only delays it.
func (l *Lease) DialDriver() (*DriverConn, error) {
	c := l.newResumable(link.Window, openLink(v1.LinkKind_LINK_KIND_DRIVER))
	if err := l.spawn(func() { _ = c.keep() }); err != nil { // reading gets keep's error
		return nil, err
	}
	chunks := link.Carry[v1.DriverChunk, v1.DriverChunk](context.Background(), c.Conn)
	return &DriverConn{Conn: link.Bytes(chunks, nil, func() { _ = c.Close() }), chunks: chunks}, nil
}

// DriverConn is a connection to a driver.
type DriverConn struct {
	net.Conn
	chunks link.Chunks
}

// Mark sends the mark of a test, which takes effect before what is written next.
func (c *DriverConn) Mark(mark []byte) error { return c.chunks.Send(&v1.DriverChunk{Mark: mark}) }
