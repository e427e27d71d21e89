package server

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/status"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/link"
)

func (s leaseService) Devtools(stream pb.LeaseService_DevtoolsServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	open := first.GetOpen()
	if open == nil {
		return lease.ErrInvalid.Errorf("the first message on Devtools must be open")
	}
	return linkError(s.hub.Serve(stream, open, func() (link.Upstream, error) {
		// If this stream breaks, the next one waits for the same attempt.
		return s.upstream(context.WithoutCancel(stream.Context()), open.GetLease())
	}))
}

func (s *Server) upstream(ctx context.Context, key *pb.LeaseKey) (link.Upstream, error) {
	upstream := link.Upstream{Ending: connectionEnd}
	l, err := s.leases.Find(key.GetId(), key.GetSecret())
	if err == nil {
		upstream.TTL, upstream.Ended = l.TTL(), l.Done()
		upstream.Conn, err = s.connect(ctx, l)
	}
	if end, ok := errors.AsType[lease.End](err); ok {
		// The worker learns of the end as it would have a moment later: from the last frame.
		return link.Upstream{Conn: endedConn{end}, TTL: sessions.MinTTL, Ending: connectionEnd}, nil
	}
	if err != nil {
		return upstream, causeOf(err).Errorf("%v", err)
	}
	return upstream, nil
}

func connectionEnd(err error) *pb.ConnectionEnd {
	if end, ok := errors.AsType[lease.End](err); ok {
		return &pb.ConnectionEnd{LeaseEnd: endToProto(end)}
	}
	if errors.Is(err, io.EOF) {
		return &pb.ConnectionEnd{}
	}
	return &pb.ConnectionEnd{Message: validText(err.Error())}
}

// linkError gives the hub's own errors their cause.
func linkError(err error) error {
	_, isStatus := status.FromError(err)
	_, hasCause := errors.AsType[lease.Refusal](err)
	switch {
	case isStatus || hasCause:
		return err
	case errors.Is(err, link.ErrProtocol):
		return lease.ErrInvalid.Errorf("%v", err)
	case errors.Is(err, link.ErrUnknown):
		return lease.ErrNotFound.Errorf("%v", err)
	}
	return errConnectionClosed.Errorf("%v", err)
}

// endedConn is a connection to a lease that has ended.
type endedConn struct{ end lease.End }

func (c endedConn) Send(context.Context, []byte) error   { return c.end }
func (c endedConn) Recv(context.Context) ([]byte, error) { return nil, c.end }
func (c endedConn) Close() error                         { return nil }
