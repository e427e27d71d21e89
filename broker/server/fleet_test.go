package server

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
)

// runPair runs the replicas a and b, once they know each other.
func runPair(t *testing.T, maxLeases int, body func(t *testing.T, a, b *fixture)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		a, b := newFixture(t), newFixture(t)
		hosts := map[string]*fixture{"127.0.0.1": a, "127.0.0.2": b}
		config := fleet.Config{
			Peers: []string{"peers:7070"},
			Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")}, nil
			},
			Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
				host, port, _ := net.SplitHostPort(address)
				if port == "7070" {
					return hosts[host].grpcPort.DialContext(ctx)
				}
				return hosts[host].httpPort.DialContext(ctx)
			},
		}
		for name, f := range map[string]*fixture{"a": a, "b": b} {
			f.start(maxLeases, func(c *Config) {
				config.Name, config.Metrics, config.Log = name, c.Metrics, c.Log
				c.Fleet = fleet.Start(config)
				t.Cleanup(c.Fleet.Close)
			})
		}
		synctest.Wait()
		body(t, a, b)
	})
}

func wantHome(t *testing.T, grant *pb.Grant, name string) {
	t.Helper()
	if !strings.HasPrefix(grant.GetId(), name+"-") {
		t.Fatalf("the lease %s is not on the replica %s", grant.GetId(), name)
	}
}

func TestFullReplicaPassesOnBeforeItQueues(t *testing.T) {
	runPair(t, 1, func(t *testing.T, a, b *fixture) {
		_, grant := a.lease()
		wantHome(t, grant, "a")
		relayed, grant := a.lease()
		wantHome(t, grant, "b")

		waiting := a.hold(acquire(&pb.Acquire{}))
		waiting.wantPosition(1)
		b.wantLoad(2, 1)
		relayed.send(release)
		relayed.wantEnd(pb.EndReason_END_REASON_RELEASED)
		wantHome(t, waiting.grant(), "b")
		a.wantLoad(2, 0)

		a.hold(acquire(&pb.Acquire{MaxWait: durationpb.New(0)})).wantError(codes.ResourceExhausted, "WAIT_LIMIT",
			"every lease is taken")
	})
}

func TestDrainSendsWaitingWorkersToAPeersQueue(t *testing.T) {
	runPair(t, 1, func(t *testing.T, a, b *fixture) {
		a.lease()
		onB, _ := b.lease()
		waiting := a.hold(acquire(&pb.Acquire{}))
		waiting.wantPosition(1)

		a.leases.Drain()
		waiting.wantPosition(1)
		if b.leases.Status().Queued != 1 {
			t.Fatal("the worker is not in the peer's queue")
		}
		onB.send(release)
		wantHome(t, waiting.grant(), "b")

		b.leases.Drain()
		a.hold(acquire(&pb.Acquire{})).wantError(codes.Unavailable, "DRAINING", "stopping")
	})
}

func TestDrainWaitsOnlyForRelaysThatCannotResume(t *testing.T) {
	runPair(t, 2, func(t *testing.T, a, b *fixture) {
		progress := must(b.admin.Drain(t.Context(), &pb.DrainRequest{Replica: "a"}))
		must(progress.Recv())
		_, grant := a.lease()
		wantHome(t, grant, "b")
		socket := must(a.socket(t.Context(), "ws://"+httpHost+"/cdp"))
		wantEcho(t, socket, "through a draining replica")
		if news := must(progress.Recv()); news.GetReplica() != "a" || news.GetProgress().GetRelays() != 1 {
			t.Errorf("the progress is %v", news)
		}

		time.AfterFunc(drainTimeout/2, func() { _ = socket.Close() })
		a.AwaitDrain(t.Context())
		if left := a.drain.progress(); left.GetRelays() != 0 || strings.Contains(a.logs.String(), "timed out") {
			t.Errorf("the drain ended with %v:\n%s", left, &a.logs)
		}
		a.stop()
		b.hold(resume(keyOf(grant))).grant()
	})
}

func TestDrainOfAFleetNeedsAName(t *testing.T) {
	runPair(t, 1, func(t *testing.T, a, b *fixture) {
		for name, text := range map[string]string{"": "name the one to drain", "c": "these do: a, b"} {
			_, err := must(a.admin.Drain(t.Context(), &pb.DrainRequest{Replica: name})).Recv()
			wantError(t, err, codes.InvalidArgument, "INVALID_ARGUMENT", text)
		}
		if a.leases.Status().Draining || b.leases.Status().Draining {
			t.Error("a replica drains")
		}
	})
}

func TestARequestMakesOneHopAtMost(t *testing.T) {
	runPair(t, 1, func(t *testing.T, a, b *fixture) {
		_, grant := b.lease()
		path := strings.TrimPrefix(grant.GetCdpUrl(), "ws://"+httpHost) + "/json/version"
		if got := a.discover(path); got != grant.GetCdpUrl() {
			t.Errorf("discovery through a peer leads to %s", got)
		}
		if status, _ := a.get(path, hopHeader, "1"); status != http.StatusNotFound {
			t.Errorf("a forwarded request was forwarded: %d", status)
		}
		forwarded := metadata.AppendToOutgoingContext(t.Context(), hopHeader, "1")
		_, err := a.admin.RevokeLease(forwarded, &pb.RevokeLeaseRequest{Id: grant.GetId()})
		wantError(t, err, codes.NotFound, "LEASE_NOT_FOUND", "")
	})
}

func TestPagesOfAFleetHaveEachLeaseOnce(t *testing.T) {
	runPair(t, 9, func(t *testing.T, a, b *fixture) {
		var want, got []string
		for _, f := range []*fixture{b, b, b, a, b, a, a} {
			_, grant := f.lease()
			want = append(want, grant.GetId())
			time.Sleep(time.Millisecond)
		}
		for request := (&pb.ListLeasesRequest{PageSize: 2}); got == nil || request.GetPageToken() != ""; {
			page := must(a.admin.ListLeases(t.Context(), request))
			for _, l := range page.GetLeases() {
				got = append(got, l.GetId())
			}
			request.PageToken = page.GetNextPageToken()
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
