package server

import (
	"errors"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// hold is one Hold stream.
type hold struct {
	*Server
	*Lifeline[pb.HoldRequest, pb.HoldResponse]
}

func (s leaseService) Hold(stream pb.LeaseService_HoldServer) error {
	line, first, err := OpenLifeline(s.Server, stream)
	if err != nil {
		return err
	}
	defer line.Close()
	h := hold{s.Server, line}

	switch message := first.GetMessage().(type) {
	case *pb.HoldRequest_Acquire:
		err = h.acquire(first, message.Acquire)
	case *pb.HoldRequest_Resume:
		err = h.resume(message.Resume)
	default:
		err = refuse.Invalid.Errorf("the first message on Hold must be acquire or resume")
	}
	if end, ok := errors.AsType[lease.End](err); ok {
		return stream.Send(&pb.HoldResponse{Message: &pb.HoldResponse_End{End: EndToProto(end)}})
	}
	return err
}

func (h hold) resume(key *pb.LeaseKey) error {
	l, err := h.leases.Find(key.GetId(), key.GetSecret())
	if err != nil {
		return err
	}
	if l.End() != nil {
		return h.keep(l)
	}
	l.Heard()
	if err := h.grant(l); err != nil {
		return err
	}
	return h.keep(l)
}

func (h hold) acquire(first *pb.HoldRequest, acquire *pb.Acquire) error {
	request := RequestFromProto(acquire)
	grant, err := h.Await(h.stream.Context(), Waiting[pb.HoldRequest, pb.HoldResponse]{
		Request: request, First: first, JobReplica: acquire.GetOptions().GetJobReplica(),
		Withdrawal: &pb.HoldRequest{Message: &pb.HoldRequest_Release{Release: &pb.Release{}}},
		Queued: func(position int) error {
			queued := &pb.Queued{Position: int32(position)}
			return h.stream.Send(&pb.HoldResponse{Message: &pb.HoldResponse_Queued{Queued: queued}})
		},
		Answer: func(message *pb.HoldRequest) error {
			if message.GetRelease() != nil {
				return sessions.ErrWithdrawn
			}
			return h.answer(message)
		},
		Progress: func(response *pb.HoldResponse) (int, bool) {
			return int(response.GetQueued().GetPosition()), response.GetGrant() != nil
		},
	})
	l := grant.Lease
	if grant.Elsewhere && err == nil {
		return h.Relay()
	}
	if err == nil {
		if err = h.grant(l); err == nil {
			return h.keep(l)
		}
	}
	// The worker never saw this lease. Only one that was cut off and has a request id can come back for it.
	if l != nil && (request.RequestID == "" || errors.Is(err, sessions.ErrWithdrawn)) {
		l.Release()
	}
	return err
}

func (h hold) grant(l *sessions.Lease) error {
	placement := l.Placement()
	if h.leases.Policy(l.Tenant()).NoBorrow {
		placement.Capabilities.Borrow = false
	}
	return h.stream.Send(&pb.HoldResponse{Message: &pb.HoldResponse_Grant{Grant: &pb.Grant{
		Id:           l.ID(),
		Secret:       l.Secret(),
		CdpUrl:       h.urls.ofLease(h.stream.Context(), l),
		Ttl:          durationpb.New(l.TTL()),
		Capabilities: capabilitiesToProto(placement.Capabilities),
		Browser:      versionToProto(placement.Version),
		Notices:      placement.Notices,
		Reused:       placement.Reused,
	}}})
}

// keep returns the lease's end, or why the stream broke. A broken stream leaves the lease to its TTL.
func (h hold) keep(l *sessions.Lease) error {
	for told := 0; ; {
		ended := wait.IsOver(l.Done()) // first, so that no warning is missed
		warnings, warned := l.Placement().Warnings.After(told)
		for _, text := range warnings {
			if err := h.stream.Send(&pb.HoldResponse{Message: &pb.HoldResponse_Warning{Warning: ValidText(text)}}); err != nil {
				return err
			}
		}
		if ended {
			return *l.End()
		}
		told += len(warnings)
		select {
		case <-l.Done():
		case <-warned:
		case err := <-h.Broken:
			return err
		case message := <-h.Requests:
			l.Heard()
			if message.GetRelease() != nil {
				l.Release()
			}
			if err := h.answer(message); err != nil {
				return err
			}
		}
	}
}

// answer replies to a message after the first.
func (h hold) answer(message *pb.HoldRequest) error {
	switch message.GetMessage().(type) {
	case *pb.HoldRequest_Heartbeat:
		return h.stream.Send(&pb.HoldResponse{Message: &pb.HoldResponse_Heartbeat{Heartbeat: &pb.Heartbeat{}}})
	case *pb.HoldRequest_Acquire, *pb.HoldRequest_Resume:
		return refuse.Invalid.Errorf("a Hold stream serves one lease: only its first message may be acquire or resume")
	}
	return nil
}
