package server

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/browserbroker/browserbroker/broker/lease"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/sessionstest"
)

func TestAnyMessageKeepsALeaseAlive(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		h, grant := f.lease()
		if grant.GetTtl().AsDuration() != ttl || grant.GetBrowser().GetProduct() != "Fake/1.0" ||
			!grant.GetCapabilities().GetContexts() {
			t.Errorf("granted %v", grant)
		}
		time.Sleep(ttl - time.Second)
		if h.send(heartbeat); h.next().GetHeartbeat() == nil {
			t.Error("the heartbeat was not answered")
		}
		time.Sleep(ttl - time.Second)
		h.send(&pb.HoldRequest{})
		start := time.Now()
		_ = h.CloseSend()
		h.wantEnd(pb.EndReason_END_REASON_EXPIRED)
		if time.Since(start) != ttl {
			t.Errorf("expired after %s", time.Since(start))
		}
	})
}

func TestReleaseDoesNotWaitForDisposal(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		f.browser.OnDispose = func(ctx context.Context, _ *sessionstest.Scope) error { <-ctx.Done(); return ctx.Err() }
		h, _ := f.lease()
		h.send(release)
		h.wantEnd(pb.EndReason_END_REASON_RELEASED)
		if l := f.list()[0]; l.GetState() != pb.LeaseState_LEASE_STATE_ENDING || l.GetEnd() == nil ||
			l.GetExpireTime() != nil {
			t.Errorf("listed as %v", l)
		}
	})
}

func TestLeaseOutlivesItsStream(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		h := f.hold(acquire(&pb.Acquire{RequestId: "r"}))
		grant := h.grant()
		for _, again := range []*pb.HoldRequest{resume(keyOf(grant)), acquire(&pb.Acquire{RequestId: "r"}),
			resume(keyOf(grant))} {
			h.cut()
			time.Sleep(ttl - time.Second)
			if h = f.hold(again); h.grant().GetSecret() != grant.GetSecret() {
				t.Fatal("got another lease")
			}
		}
		h.cut()
		time.Sleep(ttl)
		f.wantLoad(0, 0)
		f.hold(resume(keyOf(grant))).wantEnd(pb.EndReason_END_REASON_EXPIRED)
		f.hold(resume(&pb.LeaseKey{Id: grant.GetId(), Secret: "wrong"})).wantError(codes.NotFound, "LEASE_NOT_FOUND", "")
	})
}

func TestQueue(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		first, grant := f.lease()
		a, b := f.hold(acquire(&pb.Acquire{})), f.hold(acquire(&pb.Acquire{}))
		a.wantPosition(1)
		b.wantPosition(2)
		f.hold(acquire(&pb.Acquire{})).wantError(codes.ResourceExhausted, "QUEUE_FULL", "--max-queue 2")
		if b.send(heartbeat); b.next().GetHeartbeat() == nil {
			t.Error("a waiting worker's heartbeat was not answered")
		}
		a.send(release)
		a.wantEnd(pb.EndReason_END_REASON_RELEASED)
		b.wantPosition(1)

		impatient := f.hold(acquire(&pb.Acquire{MaxWait: durationpb.New(time.Second)}))
		impatient.wantPosition(2)
		impatient.wantError(codes.ResourceExhausted, "WAIT_LIMIT", "--max-leases 1")
		f.hold(acquire(&pb.Acquire{})).cut()
		f.wantLoad(1, 1)

		f.revoke(grant.GetId())
		if end := first.next().GetEnd(); end.GetReason() != pb.EndReason_END_REASON_REVOKED ||
			end.GetMessage() != "stuck job" {
			t.Errorf("ended with %v", end)
		}
		b.grant()
	})
}

func TestReleaseRightBehindAcquireLeavesNothing(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		for range 50 {
			h := holder{LeaseService_HoldClient: must(f.workers.Hold(t.Context())), t: t}
			_ = h.Send(acquire(&pb.Acquire{RequestId: "r"}))
			h.send(release)
			f.wantLoad(0, 0)
		}
	})
}

func TestBadHolds(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		f.hold(heartbeat).wantError(codes.InvalidArgument, "INVALID_ARGUMENT", "acquire or resume")
		f.hold(acquire(&pb.Acquire{Options: &pb.LeaseOptions{Context: &pb.ContextOptions{Locale: "?"}}})).
			wantError(codes.InvalidArgument, "INVALID_ARGUMENT", `locale "?"`)

		f.browser.OnOpen = func(context.Context, lease.Spec) error { return errors.New("stderr: \xff") }
		f.hold(acquire(&pb.Acquire{})).wantError(codes.Internal, "INTERNAL", "stderr")
		f.browser.OnOpen = nil

		h, _ := f.lease()
		h.send(acquire(&pb.Acquire{}))
		h.wantError(codes.InvalidArgument, "INVALID_ARGUMENT", "one lease")
		f.wantLoad(1, 0)
	})
}

func TestPanicFailsOnlyItsCall(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		f.browser.OnCheck = func(lease.Spec) error { panic("boom") }
		f.hold(acquire(&pb.Acquire{})).wantError(codes.Internal, "INTERNAL", "log")
		if !strings.Contains(f.logs.String(), "boom") {
			t.Error("the panic was not logged")
		}
		f.wantLoad(0, 0)
	})
}

func TestStopTellsEveryWorker(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		running, _ := f.lease()
		waiting := f.hold(acquire(&pb.Acquire{}))
		waiting.wantPosition(1)
		f.stop()
		waiting.wantError(codes.Unavailable, "DRAINING", "stopping")
		running.wantEnd(pb.EndReason_END_REASON_SHUTDOWN)
	})
}

func TestEveryReasonHasItsEnumValue(t *testing.T) {
	for _, reason := range lease.Reasons {
		if EndToProto(lease.End{Reason: reason}).GetReason() == pb.EndReason_END_REASON_UNSPECIFIED {
			t.Errorf("%s has none", reason)
		}
	}
}
