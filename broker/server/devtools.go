package server

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/status"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/link"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

func (s leaseService) Devtools(stream pb.LeaseService_DevtoolsServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	open := first.GetOpen()
	if open == nil {
		return refuse.Invalid.Errorf("the first message on Devtools must be open")
	}
	start := func(l *sessions.Lease) (serveFunc, error) {
		// If this stream breaks, the next one waits for the same attempt.
		conn, err := connect(context.WithoutCancel(stream.Context()), l)
		return link.Pump(conn, connectionEnd), err
	}
	return s.serveLink(stream.Context(), link.DevtoolsFrames(stream), open, link.DevtoolsWindow, start)
}

type serveFunc = func(context.Context, *link.Conn)

// serveLink runs a stream that opens or resumes a connection. It calls start only for a new one.
func (s *Server) serveLink(ctx context.Context, stream link.Stream, open link.Open, window uint64,
	start func(*sessions.Lease) (serveFunc, error),
) error {
	return linkError(s.hub.Serve(ctx, stream, open, window, func() (upstream link.Upstream, err error) {
		l, err := s.leases.Find(open.GetLease().GetId(), open.GetLease().GetSecret())
		if err == nil {
			upstream.TTL, upstream.Ended = l.TTL(), l.Done()
			upstream.Serve, err = start(l)
		}
		if end, ok := errors.AsType[lease.End](err); ok {
			// The worker learns of the end as it would have a moment later: from the last frame.
			tell := func(_ context.Context, worker *link.Conn) { worker.End(connectionEnd(end)) }
			return link.Upstream{Serve: tell, TTL: sessions.MinTTL}, nil
		}
		if err != nil {
			return upstream, refuse.CauseOf(err).Errorf("%v", err)
		}
		return upstream, nil
	}))
}

func connectionEnd(err error) *pb.ConnectionEnd {
	if end, ok := errors.AsType[lease.End](err); ok {
		return &pb.ConnectionEnd{LeaseEnd: EndToProto(end)}
	}
	if err == nil || errors.Is(err, io.EOF) {
		return &pb.ConnectionEnd{}
	}
	return &pb.ConnectionEnd{Message: ValidText(err.Error())}
}

// linkError gives the hub's own errors their cause.
func linkError(err error) error {
	_, isStatus := status.FromError(err)
	_, hasCause := errors.AsType[refuse.Cause](err)
	switch {
	case isStatus || hasCause:
		return err
	case errors.Is(err, link.ErrProtocol):
		return refuse.Invalid.Errorf("%v", err)
	case errors.Is(err, link.ErrUnknown):
		return refuse.NoLease.Errorf("%v", err)
	}
	return refuse.ConnectionClosed.Errorf("%v", err)
}
