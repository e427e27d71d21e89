package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/peer"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
	"github.com/browserbroker/browserbroker/internal/testkit/sessionstest"
)

const (
	ttl          = 10 * time.Second
	drainTimeout = 5 * time.Second
	httpHost     = "127.0.0.1:7071"
)

// fixture is a Server with a fake browser, on fake time and an in-memory network. The bubble fails the test if a
// goroutine outlives Stop.
type fixture struct {
	*Server
	t        *testing.T
	browser  *sessionstest.Browsers
	logs     logBuffer
	grpcPort *bufconn.Listener
	httpPort *bufconn.Listener
	conn     *grpc.ClientConn
	workers  pb.LeaseServiceClient
	admin    pb.AdminServiceClient
}

func run(t *testing.T, maxLeases int, body func(*testing.T, *fixture), changes ...func(*Config)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.start(maxLeases, changes...)
		body(t, f)
	})
}

func newFixture(t *testing.T) *fixture {
	return &fixture{t: t, browser: &sessionstest.Browsers{}, grpcPort: bufconn.Listen(1 << 16),
		httpPort: bufconn.Listen(1 << 16)}
}

func (f *fixture) start(maxLeases int, changes ...func(*Config)) {
	registry := prometheus.NewRegistry()
	config := Config{
		GRPC: f.grpcPort, HTTP: loopback{f.httpPort}, Browsers: f.browser, Metrics: metrics.New(registry), Gatherer: registry,
		Events: &sessions.Events{}, DrainTimeout: drainTimeout, userOf: func(net.Conn) peer.User { return peer.Self() },
		Log: slog.New(slog.NewTextHandler(&f.logs, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	slog.SetDefault(config.Log) // as the broker does, for package contain
	for _, change := range changes {
		change(&config)
	}
	limits := sessions.Config{MaxLeases: maxLeases, MaxQueue: 2, MaxWait: time.Minute, TTL: ttl, MaxTTL: time.Hour,
		Events: config.Events}
	if config.Fleet != nil {
		limits.IDPrefix = string(config.Fleet.ID())
	}
	config.Leases = sessions.New(limits, f.browser, config.Metrics, config.Log)
	f.Server = Start(config)
	f.conn = must(grpc.NewClient("passthrough:///broker", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return f.grpcPort.DialContext(ctx) })))
	f.workers, f.admin = pb.NewLeaseServiceClient(f.conn), pb.NewAdminServiceClient(f.conn)
	f.t.Cleanup(func() {
		f.stop()
		_ = f.conn.Close()
		time.Sleep(linger)
	})
}

func (f *fixture) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = f.leases.Shutdown(ctx)
	f.Stop(ctx)
}

// loopback passes for a TCP listener.
type loopback struct{ net.Listener }

func (loopback) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7071} }

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	heartbeat = &pb.HoldRequest{Message: &pb.HoldRequest_Heartbeat{Heartbeat: &pb.Heartbeat{}}}
	release   = &pb.HoldRequest{Message: &pb.HoldRequest_Release{Release: &pb.Release{}}}
)

func acquire(a *pb.Acquire) *pb.HoldRequest {
	return &pb.HoldRequest{Message: &pb.HoldRequest_Acquire{Acquire: a}}
}

func keyOf(grant *pb.Grant) *pb.LeaseKey {
	return &pb.LeaseKey{Id: grant.GetId(), Secret: grant.GetSecret()}
}

func resume(key *pb.LeaseKey) *pb.HoldRequest {
	return &pb.HoldRequest{Message: &pb.HoldRequest_Resume{Resume: key}}
}

// holder is a worker's Hold stream.
type holder struct {
	pb.LeaseService_HoldClient
	t   *testing.T
	cut context.CancelFunc
}

func (f *fixture) hold(first *pb.HoldRequest) holder {
	ctx, cut := context.WithCancel(f.t.Context())
	h := holder{must(f.workers.Hold(ctx)), f.t, cut}
	h.send(first)
	return h
}

func (f *fixture) lease() (holder, *pb.Grant) {
	f.t.Helper()
	h := f.hold(acquire(&pb.Acquire{}))
	return h, h.grant()
}

func (h holder) send(request *pb.HoldRequest) {
	_ = h.Send(request) // the next Recv has the error
	synctest.Wait()
}

func (h holder) next() *pb.HoldResponse {
	h.t.Helper()
	response, err := h.Recv()
	if err != nil {
		h.t.Fatal(err)
	}
	return response
}

func (h holder) grant() *pb.Grant {
	h.t.Helper()
	response := h.next()
	if response.GetGrant() == nil {
		h.t.Fatalf("got %v, want a grant", response)
	}
	return response.GetGrant()
}

func (h holder) wantPosition(position int32) {
	h.t.Helper()
	if response := h.next(); response.GetQueued().GetPosition() != position {
		h.t.Fatalf("got %v, want position %d", response, position)
	}
}

func (h holder) wantEnd(reason pb.EndReason) {
	h.t.Helper()
	if response := h.next(); response.GetEnd().GetReason() != reason {
		h.t.Fatalf("got %v, want %v", response, reason)
	}
	if response, err := h.Recv(); !errors.Is(err, io.EOF) {
		h.t.Fatalf("got %v and %v after the end", response, err)
	}
}

func (h holder) wantError(code codes.Code, reason, text string) {
	h.t.Helper()
	_, err := h.Recv()
	wantError(h.t, err, code, reason, text)
}

func wantError(t *testing.T, err error, code codes.Code, reason, text string) {
	t.Helper()
	s := status.Convert(err)
	if s.Code() != code || !strings.Contains(s.Message(), text) || len(s.Details()) != 1 {
		t.Fatalf("got %v, want %v with %q and one detail", err, code, text)
	}
	if info := s.Details()[0].(*errdetails.ErrorInfo); info.GetReason() != reason || info.GetDomain() != "browserbroker" {
		t.Fatalf("got %v, want the reason %s", info, reason)
	}
}

func (f *fixture) list() []*pb.Lease {
	synctest.Wait()
	return must(f.admin.ListLeases(f.t.Context(), &pb.ListLeasesRequest{})).GetLeases()
}

func (f *fixture) wantLoad(leases, queued int32) {
	f.t.Helper()
	synctest.Wait()
	got := must(f.admin.GetStatus(f.t.Context(), &pb.GetStatusRequest{}))
	if got.GetLeases() != leases || got.GetQueued() != queued {
		f.t.Fatalf("got %v, want %d leases and %d queued", got, leases, queued)
	}
}

func (f *fixture) revoke(id string) {
	must(f.admin.RevokeLease(f.t.Context(), &pb.RevokeLeaseRequest{Id: id, Message: "stuck job"}))
}
