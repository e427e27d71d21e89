package server

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	drainPoll        = 100 * time.Millisecond
	drainLogInterval = 10 * time.Second
)

// relays counts the streams and WebSockets that pass through to other replicas.
type relays struct {
	all     prometheus.Gauge
	fragile atomic.Int32 // those that cannot resume
}

func (r *relays) begin(rule rule) (end func()) {
	add := func(n int32) {
		r.all.Add(float64(n))
		if !rule.resumes {
			r.fragile.Add(n)
		}
	}
	add(1)
	return func() { add(-1) }
}

// drain is a replica's wait for what still needs it.
type drain struct {
	timeout time.Duration
	leases  *sessions.Manager
	relays  *relays
	outcome atomic.Pointer[pb.DrainProgress] // what was left when it ended
}

// progress is nil unless the broker drains.
func (d *drain) progress() *pb.DrainProgress {
	load := d.leases.Status()
	if !load.Draining {
		return nil
	}
	deadline := timestamppb.New(load.DrainBegan.Add(d.timeout))
	return &pb.DrainProgress{Leases: int32(load.Leases), Relays: d.relays.fragile.Load(), Deadline: deadline}
}

// AwaitDrain starts the drain, unless it has begun. It returns when no lease is left and nothing is relayed that
// cannot resume, or at the deadline, or when ctx ends.
func (s *Server) AwaitDrain(ctx context.Context) {
	s.leases.Drain()
	// A worker that has just been sent away from the queue may be about to be relayed.
	for logged, idle := (time.Time{}), s.router.fleet == nil; ctx.Err() == nil; {
		progress := s.drain.progress()
		left, wasIdle := time.Until(progress.GetDeadline().AsTime()), idle
		switch idle = progress.GetLeases()+progress.GetRelays() == 0; {
		case idle && wasIdle:
			return
		case !idle && left <= 0:
			s.log.Warn("the drain timed out", "leases", progress.GetLeases(), "relays", progress.GetRelays())
			return
		case !idle && time.Since(logged) >= drainLogInterval:
			logged = time.Now()
			s.log.Info("waiting for running leases; signal again to stop at once", "leases", progress.GetLeases(),
				"relays", progress.GetRelays(), "time_left", left.Round(time.Second))
		}
		wait.For(ctx, drainPoll)
	}
}

// EndDrain tells those who follow the drain what was left when the broker stopped waiting.
func (s *Server) EndDrain() {
	s.leases.Drain()
	s.drain.outcome.CompareAndSwap(nil, s.drain.progress())
}

func (s adminService) Drain(request *pb.DrainRequest, stream pb.AdminService_DrainServer) error {
	ctx := stream.Context()
	if request.GetReplica() == "" && s.router.fleet != nil {
		return refuse.Invalid.Errorf("this is one replica of a fleet: name the one to drain, such as %s", s.Replica())
	}
	caller := auth.From(ctx)
	s.log.Info("an operator asked for a drain", "tenant", caller.Tenant, "token", caller.Name)
	s.leases.Drain()
	for sent := (*pb.DrainResponse)(nil); ; {
		stopped := s.life.Err() != nil
		now := &pb.DrainResponse{Replica: s.router.replica(), Progress: s.drain.progress()}
		if outcome := s.drain.outcome.Load(); outcome != nil {
			now.Progress, now.Done = outcome, true
		}
		if !proto.Equal(now, sent) {
			if err := stream.Send(now); err != nil || now.GetDone() {
				return err
			}
		}
		sent = now
		if stopped {
			return errStopping
		}
		select {
		case <-time.After(drainPoll):
		case <-s.life.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
