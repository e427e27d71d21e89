// Package fakebroker is a broker without a browser, for testing the worker's side under faults.
package fakebroker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/testconn"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

// TTL is every lease's. The fake expires none.
const TTL = 12 * time.Second

// Broker is the fake. Set its fields before Serve.
type Broker struct {
	v1.UnimplementedLeaseServiceServer
	v1.UnimplementedAdminServiceServer
	v1.UnimplementedJobServiceServer

	// Admit, if set, keeps each acquire in the queue until it is closed.
	Admit chan struct{}
	// Refuse, if set, is the reason for which each acquire is refused.
	Refuse string
	// RefuseUntil, if set, is when that stops.
	RefuseUntil time.Time
	// Dial, if set, makes connections. Otherwise they echo.
	Dial func() (devtools.Conn, error)
	// Browsers is what GetStatus reports.
	Browsers []*v1.Browser

	hub    link.Hub
	mu     sync.Mutex
	leases []*Lease
}

// Lease is one that has been asked for.
type Lease struct {
	ID         string
	Acquire    *v1.Acquire
	Heartbeats chan time.Time

	ctx context.Context
	end context.CancelCauseFunc
}

// End ends the lease, unless it has ended.
func (l *Lease) End(reason v1.EndReason, message string) {
	l.end(&link.EndError{End: &v1.ConnectionEnd{LeaseEnd: &v1.LeaseEnd{Reason: reason, Message: message}}})
}

// Ended waits for the lease's end.
func (l *Lease) Ended() *v1.LeaseEnd {
	<-l.ctx.Done()
	return ending(context.Cause(l.ctx)).GetLeaseEnd()
}

func ending(err error) *v1.ConnectionEnd {
	if last, ok := errors.AsType[*link.EndError](err); ok {
		return last.End
	}
	return &v1.ConnectionEnd{Message: err.Error()}
}

// Serve serves until the test ends.
func (b *Broker) Serve(t testing.TB, listener net.Listener) {
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	v1.RegisterLeaseServiceServer(server, b)
	v1.RegisterAdminServiceServer(server, b)
	v1.RegisterJobServiceServer(server, b)
	checks := health.NewServer()
	checks.SetServingStatus(v1.LeaseService_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(server, checks)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		b.hub.Shutdown(t.Context())
	})
}

// Leases lists them all, oldest first.
func (b *Broker) Leases() []*Lease {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.leases)
}

// Forget loses all leases, as a restart does.
func (b *Broker) Forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leases = nil
}

func refuse(reason string) error {
	s, _ := status.New(codes.Unavailable, "refused for "+reason).WithDetails(&errdetails.ErrorInfo{Reason: reason})
	return s.Err()
}

func (b *Broker) find(id string) (*Lease, error) {
	for _, l := range b.Leases() {
		if l.ID == id {
			return l, nil
		}
	}
	return nil, refuse("LEASE_NOT_FOUND")
}

func (b *Broker) open(request *v1.HoldRequest) (*Lease, error) {
	if request.GetResume() != nil {
		return b.find(request.GetResume().GetId())
	}
	if b.Refuse != "" && (b.RefuseUntil.IsZero() || time.Now().Before(b.RefuseUntil)) {
		return nil, refuse(b.Refuse)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.leases {
		if l.Acquire.GetRequestId() == request.GetAcquire().GetRequestId() {
			return l, nil
		}
	}
	l := &Lease{ID: fmt.Sprint("lease-", len(b.leases)), Acquire: request.GetAcquire()}
	l.Heartbeats = make(chan time.Time, 1000)
	l.ctx, l.end = context.WithCancelCause(context.Background())
	b.leases = append(b.leases, l)
	return l, nil
}

// Hold implements LeaseService.
func (b *Broker) Hold(stream v1.LeaseService_HoldServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	l, err := b.open(first)
	if err != nil {
		return err
	}
	beats := make(chan struct{}, 1000)
	go l.listen(stream, beats)
	grant := &v1.HoldResponse{Message: &v1.HoldResponse_Grant{Grant: &v1.Grant{
		Id: l.ID, Secret: "secret", Ttl: durationpb.New(TTL), Notices: []string{"a notice\x1b[2J"},
		Browser: &v1.BrowserVersion{Product: "Fake/1"},
	}}}
	admit, next := b.Admit, grant
	if admit != nil {
		next = &v1.HoldResponse{Message: &v1.HoldResponse_Queued{Queued: &v1.Queued{Position: 3}}}
	}
	for stream.Send(next) == nil {
		select {
		case <-admit:
			admit, next = nil, grant
		case <-beats:
			next = &v1.HoldResponse{Message: &v1.HoldResponse_Heartbeat{Heartbeat: &v1.Heartbeat{}}}
		case <-l.ctx.Done():
			return stream.Send(&v1.HoldResponse{Message: &v1.HoldResponse_End{End: l.Ended()}})
		case <-stream.Context().Done():
		}
	}
	return nil
}

func (l *Lease) listen(stream v1.LeaseService_HoldServer, beats chan<- struct{}) {
	for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
		if request.GetRelease() != nil {
			l.End(v1.EndReason_END_REASON_RELEASED, "released")
		} else {
			l.Heartbeats <- time.Now()
			beats <- struct{}{}
		}
	}
}

// Devtools implements LeaseService.
func (b *Broker) Devtools(stream v1.LeaseService_DevtoolsServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := func() (link.Upstream, error) {
		l, err := b.find(first.GetOpen().GetLease().GetId())
		if err != nil {
			return link.Upstream{}, err
		}
		upstream := link.Upstream{TTL: TTL, Ended: l.ctx.Done()}
		if b.Dial != nil {
			conn, err := b.Dial()
			upstream.Serve = link.Pump(conn, ending)
			return upstream, err
		}
		echo := testconn.NewEcho()
		context.AfterFunc(l.ctx, func() { echo.End(context.Cause(l.ctx)) })
		upstream.Serve = link.Pump(echo, ending)
		return upstream, nil
	}
	return b.hub.Serve(stream.Context(), link.DevtoolsFrames(stream), first.GetOpen(), link.DevtoolsWindow, start)
}

// HoldJob implements JobService. Every job starts at once.
func (*Broker) HoldJob(stream v1.JobService_HoldJobServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		switch request.GetMessage().(type) {
		case *v1.HoldJobRequest_Start:
			err = stream.Send(&v1.HoldJobResponse{Job: &v1.Job{Id: "job", State: v1.JobState_JOB_STATE_RUNNING}})
		case *v1.HoldJobRequest_ExitCode:
			return stream.Send(&v1.HoldJobResponse{Job: &v1.Job{Id: "job", ExitCode: new(request.GetExitCode())}})
		case nil:
			err = stream.Send(&v1.HoldJobResponse{})
		}
		if err != nil {
			return err
		}
	}
}

// GetStatus implements AdminService.
func (b *Broker) GetStatus(context.Context, *v1.GetStatusRequest) (*v1.GetStatusResponse, error) {
	return &v1.GetStatusResponse{Version: "v0", Ready: true, MaxLeases: 8, Browsers: b.Browsers}, nil
}

// ListLeases implements AdminService, with one lease on each page.
func (b *Broker) ListLeases(_ context.Context, request *v1.ListLeasesRequest) (*v1.ListLeasesResponse, error) {
	i, _ := strconv.Atoi(request.GetPageToken())
	leases := b.Leases()
	if i >= len(leases) {
		return &v1.ListLeasesResponse{}, nil
	}
	lease := &v1.Lease{Id: leases[i].ID, Options: leases[i].Acquire.GetOptions()}
	return &v1.ListLeasesResponse{Leases: []*v1.Lease{lease}, NextPageToken: strconv.Itoa(i + 1)}, nil
}

// RevokeLease implements AdminService.
func (b *Broker) RevokeLease(_ context.Context, request *v1.RevokeLeaseRequest) (*v1.RevokeLeaseResponse, error) {
	l, err := b.find(request.GetId())
	if err != nil {
		return nil, err
	}
	l.End(v1.EndReason_END_REASON_REVOKED, request.GetMessage())
	return &v1.RevokeLeaseResponse{}, nil
}
