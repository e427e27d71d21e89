package harness

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// BrokerOptions says how to start a broker. Every field is optional.
type BrokerOptions struct {
	Flags    []string
	Env      []string
	Listen   string   // --listen
	StateDir string   // --state-dir
	TempDir  string   // TMPDIR
	Home     string   // HOME, which is never the user's own
	Under    []string // a command that ends by executing its further arguments
}

// Broker is a running broker with ports and folders of its own.
type Broker struct {
	*Process
	Options  BrokerOptions    // with every default filled in
	Addr     string           // of gRPC
	HTTPAddr string           // HOST:PORT
	Conn     *grpc.ClientConn // to Addr
	CtlEnv   []string         // for brokerctl
}

// StartBroker starts a broker and waits until it is ready.
func StartBroker(t testing.TB, flags ...string) *Broker {
	t.Helper()
	return BrokerOptions{Flags: flags}.Start(t)
}

// Start starts a broker and waits until it is ready.
func (o BrokerOptions) Start(t testing.TB) *Broker {
	t.Helper()
	b := o.Spawn(t)
	b.AwaitReady()
	return b
}

// Spawn starts a broker without waiting. When the test ends, a broker that still runs must stop cleanly on SIGTERM
// and leave no process and no temporary file.
func (o BrokerOptions) Spawn(t testing.TB) *Broker {
	t.Helper()
	for _, dir := range []*string{&o.StateDir, &o.TempDir, &o.Home} {
		if *dir == "" {
			*dir = TempDir(t)
		}
	}
	o.Listen = cmp.Or(o.Listen, Loopback(FreePort(t)))
	b := &Broker{Options: o, Addr: o.Listen, HTTPAddr: Loopback(FreePort(t))}
	own := []string{Binary(t, "broker"), "--listen", b.Addr, "--http-listen", b.HTTPAddr, "--state-dir", o.StateDir}
	line := slices.Concat(o.Under, own, o.Flags)
	b.Process = Command{
		Path: line[0], Args: line[1:],
		Env: append([]string{
			"TMPDIR=" + o.TempDir, "HOME=" + o.Home, "XDG_CONFIG_HOME=" + o.Home + "/.config", "XDG_STATE_HOME=",
			"BROKER_DRAIN_TIMEOUT=1s", // a test may leave leases running; the flag overrides this
		}, o.Env...),
	}.Start(t)
	t.Cleanup(func() {
		if !b.Exited() {
			b.Stop()
		}
	})
	b.dial(t, "")
	return b
}

// Stop sends SIGTERM, and checks that the broker exits with code 0 and leaves nothing behind.
func (b *Broker) Stop() {
	b.t.Helper()
	children := b.Descendants()
	b.Signal(syscall.SIGTERM)
	Equal(b.t, "the broker's exit code after SIGTERM", b.Wait(), 0)
	children.AwaitGone(b.t)
	Equal(b.t, "the broker's temporary files after its exit", Entries(b.Options.TempDir), []string{})
}

// URL is the address of a path on the HTTP port.
func (b *Broker) URL(path string) string { return "http://" + b.HTTPAddr + path }

// Ready asks /readyz.
func (b *Broker) Ready() bool {
	status, _ := Get(b.URL("/readyz"))
	return status == http.StatusOK
}

// AwaitReady waits until the broker has a browser.
func (b *Broker) AwaitReady() {
	b.t.Helper()
	Until(b.t, "the broker to be ready", func() bool {
		if b.Exited() {
			b.t.Fatalf("the broker exited with code %d", b.Wait())
		}
		return b.Ready()
	})
}

// CtlCommand is brokerctl, aimed at this broker.
func (b *Broker) CtlCommand(args ...string) Command {
	return Command{Path: Binary(b.t, "brokerctl"), Args: args, Env: append([]string{"BROKER_ADDR=" + b.Addr}, b.CtlEnv...)}
}

// Ctl starts brokerctl.
func (b *Broker) Ctl(t testing.TB, args ...string) *Process {
	t.Helper()
	return b.CtlCommand(args...).Start(t)
}

// RunNode starts a Node.js script under `brokerctl run`.
func (b *Broker) RunNode(t testing.TB, script string, args ...string) *Process {
	t.Helper()
	return b.Ctl(t, slices.Concat([]string{"run", "--", "node", script}, args)...)
}

// Admin is the operators' API.
func (b *Broker) Admin() pb.AdminServiceClient { return pb.NewAdminServiceClient(b.Conn) }

// Status is the answer to GetStatus.
func (b *Broker) Status(t testing.TB) *pb.GetStatusResponse {
	t.Helper()
	status, err := b.Admin().GetStatus(Context(t), &pb.GetStatusRequest{})
	Check(t, err)
	return status
}

// Leases is the first page of ListLeases.
func (b *Broker) Leases(t testing.TB) []*pb.Lease {
	t.Helper()
	list, err := b.Admin().ListLeases(Context(t), &pb.ListLeasesRequest{})
	Check(t, err)
	return list.GetLeases()
}

// Listed is the lease with that id, or nil once its disposal is confirmed.
func (b *Broker) Listed(t testing.TB, id string) *pb.Lease {
	t.Helper()
	for _, lease := range b.Leases(t) {
		if lease.GetId() == id {
			return lease
		}
	}
	return nil
}

// AwaitGone waits until a lease is no longer listed.
func (b *Broker) AwaitGone(t testing.TB, id string) {
	t.Helper()
	Until(t, "the disposal of lease "+id, func() bool { return b.Listed(t, id) == nil })
}

// AwaitLeases waits until exactly n leases are listed.
func (b *Broker) AwaitLeases(t testing.TB, n int) {
	t.Helper()
	UntilEqual(t, "the number of leases", func() int { return len(b.Leases(t)) }, n)
}

// Metric sums the series on /metrics that have a name, without the common prefix, and at least the given labels:
// `leases_ended_total{reason="expired"}`.
func (b *Broker) Metric(t testing.TB, series string) float64 {
	t.Helper()
	_, text := Get(b.URL("/metrics"))
	return SumMetric(t, text, series)
}

// SumMetric is Metric for a page that has been fetched.
func SumMetric(t testing.TB, page, series string) (sum float64) {
	t.Helper()
	split := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("{,} \n", r) })
	}
	want, found := split("browserbroker_"+series), false
	for line := range strings.Lines(page) {
		got := split(line)
		lacks := func(part string) bool { return !slices.Contains(got, part) }
		if len(got) > 1 && got[0] == want[0] && !slices.ContainsFunc(want, lacks) {
			number, err := strconv.ParseFloat(got[len(got)-1], 64)
			Check(t, err)
			sum, found = sum+number, true
		}
	}
	if !found {
		t.Fatalf("/metrics has no series %s", series)
	}
	return sum
}
