package server

import (
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/browserbroker/browserbroker/broker/lease"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Companion serves a stream that belongs to a lease, after the first message has proved that the caller holds it.
type Companion[Request, Response any] interface {
	Serve(leaseID string, stream grpc.BidiStreamingServer[Request, Response]) error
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
		return lease.ErrInvalid.Errorf("the stream's first message must name the lease")
	}
	l, err := s.leases.Find(key.GetId(), key.GetSecret())
	if err != nil {
		return err
	}
	select {
	case <-l.Done(): // until then a lease that has ended may still be sending its last downloads
		return lease.ErrNotFound.Errorf("%v", *l.End())
	default:
		return companion.Serve(l.ID(), stream)
	}
}
