package client

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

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
