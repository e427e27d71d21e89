package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/browserbroker/browserbroker/broker/lease"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

// guest is a lease, as its routes know it.
type guest struct {
	ctx          context.Context // ends with the lease
	id           string
	tunnel       bool
	exposed      hostpattern.List
	hosts        map[string]bool // of the worker's hosts file
	launch       atomic.Pointer[launch]
	driversProxy func(port uint16) (socketmux.Conn, error) // nil without a driver that runs proxies
	driven       bool
	outcomes     outcomes
	sockets      atomic.Int64

	mu       sync.Mutex
	stream   *socketmux.Mux
	reopened chan struct{} // closed when stream is replaced
}

func newGuest(ctx context.Context, spec lease.Spec) (*guest, error) {
	options := spec.Options
	exposed, err := hostpattern.ParseList(options.Expose)
	hosts := map[string]bool{}
	for _, name := range options.Hosts {
		hosts[name] = true
	}
	g := &guest{
		ctx: ctx, id: spec.ID, tunnel: options.Tunnel, exposed: exposed, hosts: hosts, reopened: make(chan struct{}),
	}
	g.readFlags(options.LaunchFlags)
	return g, err
}

// launch is what a lease's launch flags say about the network.
type launch struct {
	mapping        hostpattern.Mapping
	anyCertificate bool // will do for an https:// proxy
}

func (g *guest) readFlags(flags []string) {
	g.launch.Store(&launch{hostpattern.MappingIn(flags), slices.Contains(flags, "--ignore-certificate-errors")})
}

func (g *guest) mapping() hostpattern.Mapping { return g.launch.Load().mapping }

// errReplaced reads as a cut. The stream that took over may be an older one that was slow to arrive.
var errReplaced = status.Error(codes.Unavailable, "another Tunnel stream has taken this one's place")

func (g *guest) serve(stream socketmux.Stream) error {
	mux := socketmux.New(context.Background(), stream, nil)
	defer context.AfterFunc(g.ctx, func() {
		// Chrome says goodbye to WebSocket servers as it closes a context.
		if end, _ := lease.EndOf(g.ctx); end.Reason == lease.Released {
			mux.Finish()
		} else {
			mux.Close(context.Cause(g.ctx))
		}
	})()
	g.mu.Lock()
	if g.stream != nil {
		g.stream.Close(errReplaced)
	}
	close(g.reopened)
	g.stream, g.reopened = mux, make(chan struct{})
	g.mu.Unlock()
	switch err := mux.Run(); {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, socketmux.ErrProtocol):
		return refuse.Invalid.Errorf("%v", err)
	default:
		return err
	}
}

// isWorkers reports whether a target is one that the worker serves.
func (g *guest) isWorkers(target hostpattern.Target) bool {
	return g.tunnel && (target.IsLoopback() || g.hosts[strings.TrimSuffix(target.Host, ".")] || g.exposed.Matches(target))
}

var errNoStream = &failure{"ERR_CONNECTION_TIMED_OUT", "the worker's tunnel is not open"}

// dial has the worker connect, and lets vet refuse what it has reached. Until ctx ends it waits for a stream, and
// outlasts the end of one: nothing has been sent yet.
func (g *guest) dial(ctx context.Context, target hostpattern.Target, vet vetFunc) (socketmux.Conn, error) {
	for {
		g.mu.Lock()
		stream, reopened := g.stream, g.reopened
		g.mu.Unlock()
		if stream != nil && !stream.Closed() {
			conn, err := dialOn(ctx, stream, target, vet)
			if err == nil || !stream.Closed() {
				return conn, err
			}
		}
		select {
		case <-reopened:
		case <-g.ctx.Done():
			return nil, errNoStream
		case <-ctx.Done():
			return nil, errNoStream
		}
	}
}

// vetFunc judges what a worker says that it has reached.
type vetFunc func(*pb.SocketConnected) error

func dialOn(ctx context.Context, mux *socketmux.Mux, target hostpattern.Target, vet vetFunc) (socketmux.Conn, error) {
	socket, err := mux.Dial(target)
	if err != nil {
		return nil, err
	}
	await := func(ctx context.Context) error {
		peer, err := socket.Connected(ctx)
		if err != nil {
			return err
		}
		return vet(peer)
	}
	switch err := await(ctx); {
	case errors.Is(err, context.DeadlineExceeded):
		return &pending{socket, sync.OnceValue(func() error { return await(context.Background()) })}, nil
	case err != nil:
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

// pending is a connection that the worker has not answered for longer than it would try, so its link is cut. Chrome
// is about to give up on the proxy, and waits much longer for a server.
type pending struct {
	*socketmux.Socket
	ready func() error
}

func (p *pending) Read(data []byte) (int, error) {
	if err := p.ready(); err != nil {
		return 0, fmt.Errorf("connecting from the worker: %w", err) // a bare io.EOF would pass for the server's
	}
	return p.Socket.Read(data)
}

func (p *pending) Write(data []byte) (int, error) {
	if err := p.ready(); err != nil {
		return 0, err
	}
	return p.Socket.Write(data)
}
