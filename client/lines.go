package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// A proxy allows only so many streams on a connection, and gRPC makes further ones wait for ever.
const (
	// maxStreams is the least that HTTP/2 advises a server to allow. nginx and AWS's load balancers allow 128.
	maxStreams = 100
	// maxLeases leaves room beside each lease's four streams for further CDP connections and for transfers.
	maxLeases = 16
)

// line is one network connection to the broker. A lease keeps its streams on one, so that its heartbeats watch all.
type line struct {
	*grpc.ClientConn
	wire *wire

	// Guarded by lines.mu.
	leases, streams int
}

// lines are a client's connections. They are made as needed, and gRPC closes those that stay idle.
type lines struct {
	dial func(...grpc.DialOption) (*line, error)

	mu     sync.Mutex
	homes  []*line // of leases
	spills []*line // for streams that have no room on their own line
	closed bool
}

// spillPings finds a dead line that has no heartbeats on it. gRPC allows no shorter time.
var spillPings = grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second})

// find returns the first of some lines that has room, or adds one. It needs mu.
func (ls *lines) find(among *[]*line, hasRoom func(*line) bool, options ...grpc.DialOption) (*line, error) {
	if ls.closed {
		return nil, errClosed
	}
	if i := slices.IndexFunc(*among, hasRoom); i >= 0 {
		return (*among)[i], nil
	}
	added, err := ls.dial(options...)
	if err == nil {
		*among = append(*among, added)
	}
	return added, err
}

// house chooses a lease's line. Call leave when the lease has stopped.
func (ls *lines) house() (home channel, leave func(), err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	chosen, err := ls.find(&ls.homes, func(l *line) bool { return l.leases < maxLeases && l.streams < maxStreams })
	if err != nil {
		return home, nil, err
	}
	return channel{ls, chosen}, ls.count(&chosen.leases), nil
}

// count needs mu, and takes it again to undo.
func (ls *lines) count(counter *int) (undo func()) {
	*counter++
	return sync.OnceFunc(func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		*counter--
	})
}

func (ls *lines) close() (err error) {
	ls.mu.Lock()
	ls.closed = true
	all := slices.Concat(ls.homes, ls.spills)
	ls.mu.Unlock()
	for _, l := range all {
		err = errors.Join(err, l.Close())
	}
	return err
}

// channel is a grpc.ClientConnInterface that prefers one line.
type channel struct {
	lines *lines
	home  *line
}

func (c channel) reserve() (chosen *line, release func(), err error) {
	c.lines.mu.Lock()
	defer c.lines.mu.Unlock()
	hasRoom := func(l *line) bool { return l.streams < maxStreams }
	chosen = c.home
	if !hasRoom(chosen) {
		chosen, err = c.lines.find(&c.lines.spills, hasRoom, spillPings)
	}
	if err != nil {
		return nil, nil, err
	}
	return chosen, c.lines.count(&chosen.streams), nil
}

func (c channel) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	chosen, release, err := c.reserve()
	if err != nil {
		return err
	}
	defer release()
	return chosen.Invoke(ctx, method, request, response, options...)
}

func (c channel) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	chosen, release, err := c.reserve()
	if err != nil {
		return nil, err
	}
	options = append(slices.Clip(options), grpc.OnFinish(func(error) { release() }))
	if desc.ClientStreams && desc.ServerStreams {
		// When gRPC replays a stream on a new connection, a Send may fail although Recv goes on. These have retries of
		// their own.
		options = append(options, grpc.MaxRetryRPCBufferSize(0))
	}
	stream, err := chosen.NewStream(ctx, desc, method, options...)
	if err != nil {
		release()
	}
	return stream, err
}
