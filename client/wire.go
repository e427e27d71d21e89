package client

import (
	"context"
	"math"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/userstate"
)

// wire watches the socket under the gRPC connection, so that one that died silently can be replaced. gRPC's own
// keepalive takes 10 s at least, which is more than a short TTL. Posing as credentials leaves the dialling to gRPC.
type wire struct {
	credentials.TransportCredentials
	socket atomic.Pointer[socket]
}

type socket struct {
	net.Conn
	opened time.Time
	heard  atomic.Int64 // the time of the last read, since opened
}

func (w *wire) ClientHandshake(ctx context.Context, host string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	s := &socket{Conn: raw, opened: time.Now()}
	w.socket.Store(s)
	return w.TransportCredentials.ClientHandshake(ctx, host, s)
}

// dropIfSilent closes the socket unless it is newer than since, or something has arrived on it since then.
func (w *wire) dropIfSilent(since time.Time) {
	if s := w.socket.Load(); s != nil && s.opened.Add(time.Duration(s.heard.Load())).Before(since) {
		_ = s.Close()
	}
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.heard.Store(int64(time.Since(s.opened)))
	return n, err
}

// ownKey sends the key of this user's broker, if it has one. That is read for each call, as a restart changes it.
type ownKey struct{ wire *wire }

func (k ownKey) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	key := ""
	if s := k.wire.socket.Load(); s != nil { // nil with credentials from WithGRPCOptions
		key = userstate.Key(s.RemoteAddr())
	}
	if key == "" {
		return nil, nil
	}
	return bearer(key).GetRequestMetadata(ctx)
}

func (ownKey) RequireTransportSecurity() bool { return false }

const (
	prodFromBytes       = 512 << 10
	firstProd, lastProd = 40 * time.Millisecond, 3 * time.Second
)

// prodder makes a small call when a stream that has carried much falls quiet. nginx ends a stream at its limit on a
// request's size, 1 MiB by default, but keeps that to itself until it has something else to say on the connection.
type prodder struct {
	timer *time.Timer
	sent  int
	wait  atomic.Int64 // before the latest prod; 0 once the stream has answered
}

func newProdder(ctx context.Context, conn grpc.ClientConnInterface) *prodder {
	p := &prodder{}
	p.timer = time.AfterFunc(math.MaxInt64, func() {
		_, _ = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{}) // any answer will do
		// The call may have overtaken the stream's last bytes.
		if wait := 4 * time.Duration(p.wait.Load()); wait > 0 && wait <= lastProd && ctx.Err() == nil {
			p.schedule(wait)
		}
	})
	return p
}

func (p *prodder) sending(frame *v1.Frame) {
	p.sent += proto.Size(frame)
	if p.sent > prodFromBytes {
		p.schedule(firstProd)
	}
}

func (p *prodder) schedule(wait time.Duration) {
	p.wait.Store(int64(wait))
	p.timer.Reset(wait)
}

// heard leaves one prod to come, since the answer may be older than the last bytes.
func (p *prodder) heard() { p.wait.Store(0) }

func (p *prodder) stop() { p.timer.Stop() }
