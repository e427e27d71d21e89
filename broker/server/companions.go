package server

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/link"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Companion serves a stream that belongs to a lease, after the first message has proved that the caller holds it.
type Companion[Request, Response any] interface {
	Serve(leaseID string, stream link.Messages[Request, Response]) error
}

// Drivers serve the leases whose clients do not speak CDP.
type Drivers interface {
	Companion[pb.DriverChunk, pb.DriverChunk]
	// Installed is quick, where Status may run each of them.
	Installed() []string
	Status() []*pb.Driver
}

func (s leaseService) Tunnel(stream pb.LeaseService_TunnelServer) error {
	return serveCompanion(s.Server, s.tunnel, stream)
}

func (s leaseService) Files(stream pb.LeaseService_FilesServer) error {
	return serveCompanion(s.Server, s.files, stream)
}

func serveCompanion[Request, Response any](
	s *Server, companion Companion[Request, Response], stream grpc.BidiStreamingServer[Request, Response],
) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	key := any(first).(interface{ GetLease() *pb.LeaseKey }).GetLease()
	if key == nil {
		return refuse.Invalid.Errorf("the stream's first message must name the lease")
	}
	l, err := s.leases.Find(key.GetId(), key.GetSecret())
	if err != nil {
		return err
	}
	if wait.IsOver(l.Done()) { // until then a lease that has ended may still be sending its last downloads
		return refuse.NoLease.Errorf("%v", *l.End())
	}
	return companion.Serve(l.ID(), stream)
}

func (s leaseService) Link(stream pb.LeaseService_LinkServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	open := first.GetOpen()
	if open == nil {
		return refuse.Invalid.Errorf("the first message on Link must be open")
	}
	frames := link.Frames(stream, func(frame *pb.Frame) *pb.LinkResponse { return &pb.LinkResponse{Frame: frame} })
	return s.serveLink(stream.Context(), frames, open, link.Window, func(l *sessions.Lease) (serveFunc, error) {
		switch open.GetKind() {
		case pb.LinkKind_LINK_KIND_TUNNEL:
			return carry(l, s.tunnel), nil
		case pb.LinkKind_LINK_KIND_FILES:
			return carry(l, s.files), nil
		case pb.LinkKind_LINK_KIND_DRIVER:
			return carry(l, s.drivers), nil
		}
		return nil, refuse.Invalid.Errorf("this broker cannot carry %s on Link", open.GetKind())
	})
}

// carry serves a companion's stream on a connection that outlives cuts.
func carry[Request, Response any](l *sessions.Lease, companion Companion[Request, Response]) serveFunc {
	return func(ctx context.Context, worker *link.Conn) {
		err := contain.Run(func() error { return companion.Serve(l.ID(), link.Carry[Request, Response](ctx, worker)) })
		if end := l.End(); err != nil && end != nil {
			err = *end
		}
		worker.End(connectionEnd(err))
	}
}
