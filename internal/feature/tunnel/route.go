package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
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
	listener, forSockets  *net.TCPListener // the second is for WebSockets, and nil unless it speaks SOCKS
	webSockets            atomic.Int32     // that came by it
	protocol              proxyrules.Protocol
	clients               *proxyrules.Rules // the proxy that the client set
	ctx                   context.Context
	cancel, closeListener context.CancelFunc

	mu                sync.Mutex
	leaseID           string
	requests, sockets generation // of that lease's connections by each listener
	complained        bool
	refused           int // while it had no lease
}

// socketsPerProxy is how many WebSockets Chrome opens through one proxy: half of what it opens without. So they have a
// listener of their own. It turns the last one away, and Chrome goes on to the other.
const socketsPerProxy = 128

func (n *network) newRoute(leaseID string, clients *proxyrules.Rules) *route {
	r := &route{network: n, protocol: proxyrules.SOCKS5, clients: clients, leaseID: leaseID}
	r.ctx, r.cancel = context.WithCancel(n.ctx)
	r.requests, r.sockets = r.newGeneration(), r.newGeneration()
	if clients.NeedHTTP() || n.wayOut.NeedHTTP() {
		r.protocol = proxyrules.HTTP
	}
	return r
}

func (n *network) startRoute(leaseID string, clients *proxyrules.Rules) (r *route, err error) {
	r = n.newRoute(leaseID, clients)
	var listening context.Context
	listening, r.closeListener = context.WithCancel(r.ctx)
	listeners := []**net.TCPListener{&r.listener, &r.forSockets}
	if r.protocol == proxyrules.HTTP {
		listeners = listeners[:1]
	}
	for _, listener := range listeners {
		if *listener, err = n.hub.ports.listen(n.entrance); err != nil {
			r.cancel()
			return nil, err
		}
		context.AfterFunc(listening, func() { n.hub.ports.release(*listener) })
	}
	for _, listener := range listeners {
		n.hub.serving.Go(func() { r.accept(*listener) })
	}
	return r, nil
}

// proxyRules is the context's setting. A WebSocket takes the proxies of "socks".
func (r *route) proxyRules() string {
	main := r.entrance.proxyURL(r.protocol, r.listener)
	if r.forSockets == nil {
		return main
	}
	return fmt.Sprintf("http=%s;https=%[1]s;socks=%s,%[1]s", main, r.entrance.proxyURL(r.protocol, r.forSockets))
}

func (r *route) ports() []uint16 {
	if r.forSockets == nil {
		return []uint16{portOf(r.listener)}
	}
	return []uint16{portOf(r.listener), portOf(r.forSockets)}
}

// generation is the connections that end together.
type generation struct {
	ctx context.Context
	end context.CancelFunc
}

func (r *route) newGeneration() (t generation) {
	t.ctx, t.end = context.WithCancel(r.ctx)
	return t
}

// Assign implements scope.Route. No connection passes from one lease to the next.
func (r *route) Assign(leaseID string) { r.pass(leaseID, 0) }

// Pause implements scope.Route. Chrome says goodbye on WebSockets when their page goes, and they leave nothing behind.
func (r *route) Pause() { r.pass("", closeGrace) }

// Refused implements scope.Route.
func (r *route) Refused() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refused
}

func (r *route) pass(leaseID string, socketGrace time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests.end()
	time.AfterFunc(socketGrace, r.sockets.end)
	r.leaseID, r.requests, r.sockets = leaseID, r.newGeneration(), r.newGeneration()
}

// Close implements scope.Route. Chrome closes a context's connections itself, after their last bytes.
func (r *route) Close() {
	r.closeListener()
	time.AfterFunc(closeGrace, r.cancel)
}

func (r *route) accept(listener *net.TCPListener) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			r.complain("a context's proxy cannot accept connections", "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		r.mu.Lock()
		ctx, leaseID := r.requests.ctx, r.leaseID
		if listener == r.forSockets {
			ctx = r.sockets.ctx
		}
		if leaseID == "" {
			_ = conn.Close() // under the lock, so that whoever learns of it through the browser finds it counted
			r.refused++
		}
		r.mu.Unlock()
		if leaseID == "" {
			continue
		}
		r.hub.serving.Go(func() {
			if listener == r.forSockets {
				defer r.webSockets.Add(-1)
				if r.webSockets.Add(1) >= socketsPerProxy {
					_ = conn.Close()
					return
				}
			}
			_ = contain.Do(func() { r.serve(ctx, r.hub.guest(leaseID), conn) }) // it costs the connection
		})
	}
}

var errNoDescriptors = &failure{
	"ERR_INSUFFICIENT_RESOURCES", "the broker may open too few files for more connections: raise its ulimit -n",
}

func (r *route) serve(ctx context.Context, g *guest, conn *net.TCPConn) {
	defer conn.Close()
	if g == nil || !r.private && !r.isBrowser(conn, g) {
		return
	}
	all, own := r.hub.sockets.Add(1), g.sockets.Add(1)
	defer r.hub.sockets.Add(-1)
	defer g.sockets.Add(-1)
	if limit := int64(r.hub.config.MaxSockets); limit > 0 && (all > limit || own > limit/2) {
		g.outcomes.add(hostpattern.Target{}, netip.AddrPort{}, errNoDescriptors)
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

func (r *route) isBrowser(conn *net.TCPConn, g *guest) bool {
	from, open := callerOf(conn)
	if open && from != r.browser {
		r.complain("refused a stranger at a context's proxy", "lease", g.id, "from", from, "browser", r.browser)
	}
	return open && from == r.browser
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
