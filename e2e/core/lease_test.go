package core_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func resume(id, secret string) *pb.HoldRequest {
	return &pb.HoldRequest{Message: &pb.HoldRequest_Resume{Resume: &pb.LeaseKey{Id: id, Secret: secret}}}
}

func TestLeaseLife(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t), h.NewSite(t, nil)
	neighbour := broker.Connect(t).Open(site.URL)

	t.Run("Expiry", func(t *testing.T) {
		beating, silent := broker.Lease(t, withTTL(shortTTL)), broker.Lease(t, withTTL(shortTTL))
		client := silent.Connect()
		silent.Abandon()
		client.AwaitClosed()
		broker.AwaitGone(t, silent.ID())
		h.Equal(t, "an older lease with heartbeats", broker.Listed(t, beating.ID()).GetState(),
			pb.LeaseState_LEASE_STATE_ACTIVE)
		h.Equal(t, "expiries", broker.Metric(t, `leases_ended_total{reason="expired"}`), 1)
		_, err := h.TryDial(t, silent.Grant().GetCdpUrl())
		h.Refused(t, "an ended lease's URL", err)
	})

	t.Run("Resume", func(t *testing.T) {
		first := broker.Lease(t, nil)
		page := first.Connect().Open(site.URL)
		first.Abandon()
		h.Equal(t, "a wrong secret", h.Reason(broker.OpenHold(t, resume(first.ID(), "wrong")).Err()), "LEASE_NOT_FOUND")
		second := broker.OpenHold(t, resume(first.ID(), first.Grant().GetSecret()))
		h.Equal(t, "the resumed lease", second.ID(), first.ID())
		h.Equal(t, "its page", page.Title(), "form")
		second.Release()
		h.Equal(t, "the end", second.End().GetReason(), pb.EndReason_END_REASON_RELEASED)
	})

	t.Run("Retry", func(t *testing.T) {
		acquire := &pb.Acquire{RequestId: "the same request"}
		first := broker.Request(t, acquire)
		id := first.ID()
		first.Abandon()
		h.Equal(t, "the retry's lease", broker.Request(t, acquire).ID(), id)
	})

	t.Run("Revoke", func(t *testing.T) {
		lease := broker.Lease(t, nil)
		client := lease.Connect()
		pending := client.Open(site.URL).Send("Runtime.evaluate",
			h.P{"expression": "new Promise(() => {})", "awaitPromise": true})
		_, err := broker.Admin().RevokeLease(h.Context(t), &pb.RevokeLeaseRequest{Id: lease.ID(), Message: "stuck job"})
		h.Check(t, err)
		h.Equal(t, "the end", lease.End().GetReason(), pb.EndReason_END_REASON_REVOKED)
		h.Contains(t, "the end", lease.End().GetMessage(), "stuck job")
		_, err = pending()
		h.Refused(t, "a pending command", err)
	})

	t.Run("BadOptions", func(t *testing.T) {
		for named, options := range map[string]*pb.LeaseOptions{
			"Mars/Olympus": {Context: &pb.ContextOptions{TimeZone: "Mars/Olympus"}},
			"not a locale": {Context: &pb.ContextOptions{Locale: "not a locale"}},
			"viewport":     {Context: &pb.ContextOptions{Viewport: &pb.Viewport{Width: 100000, Height: 10}}},
			"user agent":   {Context: &pb.ContextOptions{UserAgent: "a\r\nX-Injected: 1"}},
			"TTL":          withTTL(-time.Second),
		} {
			err := broker.Request(t, &pb.Acquire{Options: options}).Err()
			h.Equal(t, named, h.Reason(err), "INVALID_ARGUMENT")
			h.Refused(t, named, err, named)
		}
	})

	broker.AwaitLeases(t, 1)
	h.Equal(t, "the neighbour's page", neighbour.Title(), "form")
}

func TestQueue(t *testing.T) {
	t.Parallel()
	broker := h.StartBroker(t, "--max-leases", "1", "--max-queue", "3")
	holder := broker.CtlLease(t)

	impatient := broker.Request(t, &pb.Acquire{MaxWait: durationpb.New(50 * time.Millisecond)})
	h.Equal(t, "the end of a short wait", h.Reason(impatient.Err()), "WAIT_LIMIT")

	leaver := broker.Request(t, &pb.Acquire{})
	h.UntilEqual(t, "the first place", leaver.Position, 1)
	second := broker.Ctl(t, "lease")
	second.AwaitStderr("position 2")
	third := broker.Request(t, &pb.Acquire{})
	h.UntilEqual(t, "the third place", third.Position, 3)
	h.Equal(t, "waiting workers", broker.Metric(t, "queued_workers"), 3)
	h.Equal(t, "one too many", h.Reason(broker.Request(t, &pb.Acquire{}).Err()), "QUEUE_FULL")
	broker.Ctl(t, "lease").Fails("queue")
	_, err := h.TryDial(t, "ws://"+broker.HTTPAddr+"/cdp")
	h.Refused(t, "/cdp", err, "queue")

	leaver.Release()
	h.UntilEqual(t, "moving up", third.Position, 2)
	h.Equal(t, "stdout of a waiting worker", second.Stdout(), "")

	broker.Ctl(t, "revoke", holder.ID).Succeeds()
	holder.Fails("revoked")
	client := h.AwaitHolder(second).Connect()
	h.UntilEqual(t, "moving up", third.Position, 1)
	h.Equal(t, "a grant beyond the capacity", third.HasGrant(), false)
	client.Call("Browser.close", nil)
	second.Succeeds()
	third.Grant()
	h.Equal(t, "waits measured", broker.Metric(t, "lease_wait_seconds_count"), 3)
}
