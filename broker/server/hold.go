package server

import (
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// hold is one Hold stream. Only the handler's goroutine sends on it.
type hold struct {
	*Server
	stream   pb.LeaseService_HoldServer
	requests chan *pb.HoldRequest
	broken   chan error // follows the last request, so a release counts even if the worker hangs up right after it
	finished chan struct{}
}

func (s leaseService) Hold(stream pb.LeaseService_HoldServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	h := hold{s.Server, stream, make(chan *pb.HoldRequest), make(chan error, 1), make(chan struct{})}
	defer close(h.finished)
	go h.read()

	switch message := first.GetMessage().(type) {
	case *pb.HoldRequest_Acquire:
		err = h.acquire(message.Acquire)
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

// read ends with the stream. Only the handler's return can interrupt it, so the handler cannot wait for it.
func (h hold) read() {
	for {
		request, err := h.stream.Recv()
		if errors.Is(err, io.EOF) { // a worker that closes its side still hears the rest
			<-h.stream.Context().Done()
			err = h.stream.Context().Err()
		}
		if err != nil {
			h.broken <- err
			return
		}
		select {
		case h.requests <- request:
		case <-h.finished:
			return
		}
	}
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

func (h hold) acquire(acquire *pb.Acquire) error {
	request := requestFromProto(acquire)
	passed := &holdOffer{hold: h, request: acquire}
	grant, err := h.await(request, passed)
	l := grant.Lease
	if grant.Elsewhere && err == nil {
		return passed.relay()
	}
	if passed.upstream != nil { // the worker left as a peer granted the lease
		_ = passed.upstream.Send(&pb.HoldRequest{Message: &pb.HoldRequest_Release{Release: &pb.Release{}}})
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

// await acquires a lease, and talks to the worker meanwhile. If the worker left as the lease came, it returns both
// the lease and an error.
func (h hold) await(request sessions.Request, passed *holdOffer) (sessions.Grant, error) {
	ctx, leave := context.WithCancelCause(h.stream.Context())
	defer leave(nil)
	positions, settled := make(chan int), make(chan struct{})
	request.OnQueued = func(position int) {
		wait.Send(ctx, positions, position)
	}
	passed.onQueued = request.OnQueued
	var grant sessions.Grant
	var refusal error
	go func() {
		defer close(settled)
		refusal = contain.Run(func() (err error) { // the interceptor guards only the handler's goroutine
			grant, err = h.router.acquire(ctx, request, passed.offer)
			return err
		})
	}()

	for {
		var err error
		select {
		case <-settled:
			return grant, refusal
		case position := <-positions:
			err = h.stream.Send(&pb.HoldResponse{Message: &pb.HoldResponse_Queued{Queued: &pb.Queued{Position: int32(position)}}})
		case message := <-h.requests:
			err = h.answer(message)
			if message.GetRelease() != nil {
				err = sessions.ErrWithdrawn
			}
		}
		if err != nil {
			leave(err)
			<-settled
			return grant, err
		}
	}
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
		case err := <-h.broken:
			return err
		case message := <-h.requests:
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
