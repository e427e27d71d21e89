package tunnel

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

const (
	// greetingTimeout is how long a connection may take to say where it goes. Chrome opens some ahead of need.
	greetingTimeout = 2 * time.Minute
	// closeGrace is how long connections outlive their context.
	closeGrace = 5 * time.Second
	// acceptRetry paces a listener that has no descriptors.
	acceptRetry = 100 * time.Millisecond
)

// route is one context's listener. It speaks SOCKS, unless a proxy behind it wants HTTP requests, and may ask the
// browser for credentials.
type route struct {
	*network
	listener              *net.TCPListener
	protocol              proxyrules.Protocol
	clients               *proxyrules.Rules // the proxy that the client set
	ctx                   context.Context
	cancel, closeListener context.CancelFunc

	mu         sync.Mutex
	leaseID    string
	tenure     context.Context // of that lease's connections
	endTenure  context.CancelFunc
	complained bool
}

func (n *network) startRoute(listener *net.TCPListener, leaseID string, clients *proxyrules.Rules) *route {
	r := &route{network: n, listener: listener, protocol: proxyrules.SOCKS5, clients: clients, leaseID: leaseID}
	if clients.NeedHTTP() || n.wayOut.NeedHTTP() {
		r.protocol = proxyrules.HTTP
	}
	r.ctx, r.cancel = context.WithCancel(n.ctx)
	r.tenure, r.endTenure = context.WithCancel(r.ctx)
	var listening context.Context
	listening, r.closeListener = context.WithCancel(r.ctx)
	context.AfterFunc(listening, func() { n.hub.ports.release(listener) })
	n.hub.serving.Go(r.accept)
	return r
}

// Assign implements scope.Route. No connection passes from one lease to the next.
func (r *route) Assign(leaseID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endTenure()
	r.leaseID = leaseID
	r.tenure, r.endTenure = context.WithCancel(r.ctx)
}

// Close implements scope.Route. Chrome closes a context's connections itself, after their last bytes.
func (r *route) Close() {
	r.closeListener()
	time.AfterFunc(closeGrace, r.cancel)
}

func (r *route) accept() {
	for {
		conn, err := r.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			r.complain("a context's proxy cannot accept connections", "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		r.mu.Lock()
		ctx, leaseID := r.tenure, r.leaseID
		r.mu.Unlock()
		r.hub.serving.Go(func() {
			_ = contain.Do(func() { r.serve(ctx, r.hub.guest(leaseID), conn) }) // it costs the connection
		})
	}
}

var errNoDescriptors = &failure{"ERR_INSUFFICIENT_RESOURCES", "the broker may open too few files for more connections: raise its ulimit -n"}

func (r *route) serve(ctx context.Context, g *guest, conn *net.TCPConn) {
	defer conn.Close()
	if g == nil {
		return
	}
	if from, open := callerOf(conn); !open {
		return
	} else if from != r.browser {
		r.complain("refused a stranger at a context's proxy", "lease", g.id, "from", from, "browser", r.browser)
		return
	}
	all, own := r.hub.sockets.Add(1), g.sockets.Add(1)
	defer r.hub.sockets.Add(-1)
	defer g.sockets.Add(-1)
	if limit := int64(r.hub.config.MaxSockets); limit > 0 && (all > limit || own > limit/2) {
		g.failures.add(hostpattern.Target{}, errNoDescriptors)
		r.complain("refused a page's connection for want of descriptors; raise ulimit -n", "lease", g.id)
		return
	}
	defer context.AfterFunc(ctx, func() { socketmux.Reset(conn) })()
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout)) // a closed connection fails the read too
	if r.protocol == proxyrules.HTTP {
		serveHTTP(ctx, conn, dialer{r, g})
	} else {
		serveSOCKS(ctx, conn, dialer{r, g})
	}
}

// complain logs once for each route.
func (r *route) complain(message string, details ...any) {
	r.mu.Lock()
	again := r.complained
	r.complained = true
	r.mu.Unlock()
	if !again {
		r.hub.config.Log.Warn(message, details...)
	}
}
