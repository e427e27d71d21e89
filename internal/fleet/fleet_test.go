package fleet

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/browserbroker/browserbroker/broker/metrics"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// network is DNS and the replicas behind it, in memory and on fake time.
type network struct {
	*Fleet
	t *testing.T

	mu      sync.Mutex
	listed  []string // nil makes DNS fail
	hosts   map[string]*bufconn.Listener
	silent  bool // a host without a replica drops packets, and does not refuse
	dialled []string
}

const first, second = "127.0.0.2", "127.0.0.3"

func run(t *testing.T, body func(*testing.T, *network)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		n := &network{t: t, hosts: map[string]*bufconn.Listener{}}
		n.Fleet = Start(Config{
			Name: "self", Peers: []string{"peers:7070"}, Resolve: n.resolve, Dial: n.dial,
			Metrics: metrics.New(prometheus.NewRegistry()), Log: slog.New(slog.DiscardHandler),
		})
		defer n.Close()
		body(t, n)
	})
}

func (n *network) resolve(context.Context, string, string) (addresses []netip.Addr, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listed == nil {
		return nil, errors.New("no such host")
	}
	for _, host := range n.listed {
		addresses = append(addresses, netip.MustParseAddr(host))
	}
	return addresses, nil
}

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	n.mu.Lock()
	listener, silent := n.hosts[host], n.silent
	n.dialled = append(n.dialled, host)
	n.mu.Unlock()
	switch {
	case listener != nil:
		return listener.DialContext(ctx)
	case silent:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return nil, syscall.ECONNREFUSED
}

func (n *network) change(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *network) list(hosts ...string) { n.change(func() { n.listed = hosts }) }

type replica struct {
	pb.UnimplementedFleetServiceServer
	id    string
	ready bool
}

func (r replica) DescribeReplica(context.Context, *pb.DescribeReplicaRequest) (*pb.DescribeReplicaResponse, error) {
	return &pb.DescribeReplicaResponse{Id: r.id, Ready: r.ready}, nil
}

func (n *network) serve(host string, r replica) (stop func()) {
	server, listener := grpc.NewServer(), bufconn.Listen(1<<16)
	pb.RegisterFleetServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	n.change(func() { n.hosts[host] = listener })
	n.t.Cleanup(server.Stop)
	return func() {
		n.change(func() { delete(n.hosts, host) })
		server.Stop()
	}
}

// wantMembers takes ids, with a "?" after one that does not answer.
func (n *network) wantMembers(want ...string) {
	n.t.Helper()
	time.Sleep(10 * surveyInterval)
	var got []string
	for _, m := range n.Members() {
		got = append(got, string(m.ID)+map[bool]string{true: "?"}[m.Err != nil])
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("the members are %q, want %q", got, want)
	}
}

func (n *network) wantFind(id ID, want error) {
	n.t.Helper()
	if member, err := n.Find(n.t.Context(), id); !errors.Is(err, want) || err == nil && member.ID != id {
		n.t.Fatalf("finding %s gave %s and %v, want %v", id, member.ID, err, want)
	}
}

func TestPeersFollowDNS(t *testing.T) {
	run(t, func(_ *testing.T, n *network) {
		n.serve("127.0.0.1", replica{id: string(n.ID())})
		n.serve(first, replica{id: "a-1", ready: true})
		stop := n.serve(second, replica{id: "b-1"})
		n.wantMembers()
		n.list("127.0.0.1", first, second)
		n.wantMembers("a-1", "b-1")
		n.list()
		n.wantMembers("a-1", "b-1")

		n.list("127.0.0.1")
		n.wantMembers("b-1") // it drains
		stop()
		n.wantMembers()
		n.wantFind("b-1", refuse.NoLease)
	})
}

func TestALeaseIsLostOnlyIfItsReplicaIsKnownToBeGone(t *testing.T) {
	run(t, func(_ *testing.T, n *network) {
		n.wantFind("a-1", refuse.ReplicaUnreachable)
		n.wantFind("self-0", refuse.NoLease)
		stop := n.serve(first, replica{id: "a-1"})
		time.AfterFunc(patience/2, func() { n.list(first) })
		n.wantFind("a-1", nil)

		n.change(func() { n.silent = true })
		stop()
		n.wantMembers("a-1?")
		n.wantFind("a-1", refuse.ReplicaUnreachable)
		stop = n.serve(first, replica{id: "a-1"})
		n.wantMembers("a-1")

		n.change(func() { n.silent = false })
		stop()
		n.wantMembers("a-1?")
		n.wantFind("a-1", refuse.NoLease)
		n.serve(first, replica{id: "a-2"})
		n.wantFind("a-2", nil)
		n.wantFind("a-0", refuse.NoLease)
	})
}

func TestAReplicaWithSeveralAddressesIsOneMember(t *testing.T) {
	run(t, func(_ *testing.T, n *network) {
		n.serve(first, replica{id: "a-1"})
		n.serve(second, replica{id: "a-1"})
		n.list(first, second, "::1")
		n.wantMembers("a-1")
	})
}

func TestTokensGoInClearTextOnlyToListedPeersOnLoopback(t *testing.T) {
	run(t, func(t *testing.T, n *network) {
		n.serve(first, replica{id: "a-1"})
		n.serve("192.0.2.1", replica{id: "b-1"})
		n.list("192.0.2.1")
		n.wantMembers("?")
		n.wantFind("a-1", refuse.ReplicaUnreachable)
		if err := n.Members()[0].Err; !strings.Contains(err.Error(), "--behind-tls-proxy") {
			t.Errorf("the cause is %v", err)
		}
		n.change(func() {
			if len(n.dialled) > 0 {
				t.Errorf("it dialled %v", n.dialled)
			}
		})
	})
}
