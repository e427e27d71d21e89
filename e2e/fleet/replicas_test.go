package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/client"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

var names = []string{"ann", "ben", "cal"}

// fleet is three brokers with tokens and a shared data folder, behind a balancer.
type fleet struct {
	*balancer
	t                *testing.T
	worker, operator string // tokens
	flags            []string
	addresses        map[string]string
	replicas         map[string]*h.Broker
}

func startFleet(t *testing.T) *fleet {
	tokens := h.NewTokensFile(t, "")
	f := &fleet{
		balancer: startBalancer(t), t: t, addresses: map[string]string{}, replicas: map[string]*h.Broker{},
		worker: tokens.Add(t, "web"), operator: tokens.Add(t, "platform", "--role", "operator", "--all-tenants"),
	}
	f.flags = []string{
		"--tokens-file", string(tokens), "--data-dir", h.TempDir(t), "--advertise-url", "http://" + f.httpAddr,
		"--max-leases", "10", "--warm-contexts", "0", "--public-metrics",
	}
	for _, name := range names {
		f.addresses[name] = h.Loopback(h.FreePort(t))
		f.flags = append(f.flags, "--peer", f.addresses[name])
	}
	f.start(names...)
	return f
}

// start starts replicas, and waits until each of the fleet knows that all are ready.
func (f *fleet) start(starting ...string) {
	for _, name := range starting {
		flags := slices.Concat(f.flags, []string{"--replica-name", name, "--drain-timeout", h.Patience.String()})
		f.replicas[name] = h.BrokerOptions{Listen: f.addresses[name], Flags: flags}.Spawn(f.t)
	}
	for _, name := range starting {
		f.replicas[name].AwaitReady()
	}
	for _, name := range names {
		replica := f.replicas[name].As(f.t, f.operator)
		h.UntilEqual(f.t, "the replicas that "+name+" knows",
			func() int { return len(replica.Status(f.t).GetReplicas()) }, len(names))
	}
	for _, name := range starting {
		f.add(f.replicas[name])
	}
}

// ctl starts brokerctl, aimed at the balancer.
func (f *fleet) ctl(t *testing.T, token string, args ...string) *h.Process {
	t.Helper()
	return h.Command{
		Path: h.Binary(t, "brokerctl"), Args: args, Env: []string{"BROKER_ADDR=" + f.grpcAddr, "BROKER_TOKEN=" + token},
	}.Start(t)
}

// leaseOn takes a lease from one replica, past the balancer.
func (f *fleet) leaseOn(t *testing.T, name string, options *pb.LeaseOptions) *h.Hold {
	t.Helper()
	lease := f.replicas[name].As(t, f.worker).Lease(t, options)
	h.Equal(t, "the replica of "+lease.ID(), homeOf(lease.ID()), name)
	return lease
}

func homeOf(id string) string {
	name, _, _ := strings.Cut(id, "-")
	return name
}

// spread is a lease with a page, and a connection to that through each replica.
type spread struct {
	*client.Lease
	t     *testing.T
	pages []h.Page
	count int
}

func (f *fleet) spreadLease(t *testing.T, home string) *spread {
	t.Helper()
	broker, err := client.Dial(f.grpcAddr, client.WithToken(f.worker))
	h.Check(t, err)
	t.Cleanup(func() { broker.Close() })
	s := &spread{t: t}
	for range names {
		// A drain would wait for the streams of a tunnel and of files, which cannot move to another replica.
		s.Lease, err = broker.Acquire(h.Context(t), client.LeaseOptions{NoTunnel: true, NoFiles: true})
		if h.Check(t, err); homeOf(s.ID()) == home {
			break
		}
		h.Check(t, s.Release(h.Context(t)))
	}
	h.Equal(t, "the lease's replica", homeOf(s.ID()), home)
	url, err := s.Listen()
	h.Check(t, err)
	s.pages = []h.Page{h.Dial(t, url).Open("data:text/html,<script>let count = 0</script>")}
	for range names[1:] {
		s.pages = append(s.pages, h.Dial(t, url).Attach(s.pages[0].TargetID))
	}
	return s
}

// check uses each connection, and finds out if the page is new, or if a command is lost or run twice.
func (s *spread) check() {
	s.t.Helper()
	for _, page := range s.pages {
		s.count++
		h.Equal(s.t, "the page's count", page.Eval("++count"), fmt.Sprint(s.count))
	}
	h.Check(s.t, s.Err())
}
