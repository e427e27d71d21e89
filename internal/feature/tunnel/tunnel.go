// Package tunnel decides where a lease's requests go. Each context has a proxy listener of its own, its route, which
// sends loopback and exposed hosts to the lease's worker, follows the client's and the operator's proxy settings, and
// keeps the rest off what the broker's host must not offer.
package tunnel

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/link"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

// Config is the operator's part.
type Config struct {
	// Listeners are the broker's own, which no lease may reach.
	Listeners []net.Addr
	// AllowHostLoopback opens the host's loopback to leases without a tunnel, even if the broker listens beyond it.
	AllowHostLoopback bool
	// Host is how a browser on another host reaches this one. Empty means that none does.
	Host string
	// Proxy is the way out for launched browsers. Nil is direct.
	Proxy *proxyrules.Rules
	// Mapping replaces hosts for launched browsers.
	Mapping hostpattern.Mapping
	// MaxSockets bounds the connections of all pages. One lease may have half. 0 sets no limit.
	MaxSockets int
	Log        *slog.Logger
}

// Hub joins the routes of all browsers to the Tunnel streams of all workers.
type Hub struct {
	config Config
	ports  ports
	guard  guard
	// The host's network, which tests replace.
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, address string) (socketmux.Conn, error)

	sockets atomic.Int64
	serving sync.WaitGroup // routes and their connections

	noTunnel sync.Map // why not, as an error by *pool.Browser

	mu     sync.Mutex
	guests map[string]*guest
}

// New returns a hub. Its routes end with their browsers.
func New(config Config) *Hub {
	h := &Hub{config: config, resolve: net.DefaultResolver.LookupNetIP, dial: socketmux.DialTCP}
	h.guests = map[string]*guest{}
	h.guard = newGuard(config, &h.ports)
	return h
}

// Wait returns when the routes of browsers that have been closed are gone.
func (h *Hub) Wait() { h.serving.Wait() }

// Feature routes the contexts of browsers and leases.
func (h *Hub) Feature() pool.Feature {
	return pool.Feature{Connected: h.connected, Prepare: h.prepare, Furnish: h.furnish}
}

var errBorrowed = errors.New("a borrowed lease's tabs use their owner's network")

func (h *Hub) prepare(request *pool.Request) (pool.Join, error) {
	options := request.Options
	if _, err := hostpattern.ParseList(options.Expose); err != nil {
		return nil, refuse.Invalid.Errorf("--expose: %v", err)
	}
	if options.Borrow && len(options.Expose) > 0 {
		return nil, cannotExpose(errBorrowed)
	}
	return h.join, nil
}

func cannotExpose(why error) error {
	return refuse.Unsupported.Errorf("--expose needs a tunnel to the worker, and there can be none: %v", why)
}

func (h *Hub) connected(ctx context.Context, browser *pool.Browser) error {
	n, err := h.networkOf(ctx, browser)
	if ctx.Err() != nil {
		return context.Cause(ctx) // a browser that was slow has not shown that it is out of reach
	}
	if err == nil {
		browser.Capabilities.Tunnel = true
		browser.UseNetwork(n)
		return nil
	}
	h.config.Log.Info("leases on this browser have no tunnel", "browser", browser.ID, "cause", err)
	h.noTunnel.Store(browser, err)
	context.AfterFunc(browser.Context(), func() { h.noTunnel.Delete(browser) })
	return nil
}

func (h *Hub) networkOf(ctx context.Context, browser *pool.Browser) (*network, error) {
	if browser.Launched() {
		return h.launchedNetwork(browser.Context(), browser.ProxyPort), nil
	}
	return h.probe(ctx, browser)
}

func (h *Hub) join(_ context.Context, l *pool.Lease) error {
	found, _ := h.noTunnel.Load(l.Browser)
	obstacle, _ := found.(error)
	if l.Options.Borrow {
		obstacle = errBorrowed
	}
	l.Placement.Capabilities.Tunnel = l.Options.Tunnel && obstacle == nil
	switch {
	case obstacle == nil:
		g, err := h.admit(l.Scope.Context(), l.Spec)
		if err != nil {
			return err
		}
		g.outcomes.warnBy(l.Warn)
		l.Scope.Use(scope.Hooks{
			Observe:    map[string]scope.Rule{"Page.navigate": g.outcomes.explainNavigation},
			Events:     g.outcomes.events(),
			LocalError: func(text, url string) string { return g.outcomes.localError(text, url, false) },
			Disposed:   func() { h.dismiss(l.ID) },
		})
	case len(l.Options.Expose) > 0:
		return cannotExpose(obstacle)
	case l.Options.Tunnel:
		l.Notice("localhost is the browser's own host, as there is no tunnel to this worker: " + obstacle.Error())
	}
	return nil
}

// furnish routes the browser's own context, whose proxy only a flag can set.
func (h *Hub) furnish(home *pool.Lease) error {
	home.OnDisposed(func() { h.dismiss(home.ID) })
	home.Placement.Capabilities.Tunnel = home.Options.Tunnel
	if _, err := h.admit(home.Context, home.Spec); err != nil {
		return err
	}
	clients, err := proxyrules.FromFlags(home.Options.LaunchFlags)
	if err != nil {
		return refuse.Invalid.Errorf("%v", err)
	}
	r, err := h.launchedNetwork(context.Background(), 0).startRoute(home.ID, clients)
	if err != nil {
		return err
	}
	home.OnDisposed(r.Close)
	home.Launch.ProxyPorts = r.ports()
	home.Launch.Last = append(home.Launch.Last, "--proxy-server="+r.proxyRules(), "--proxy-bypass-list="+bypassNothing)
	return nil
}

// admit returns the lease's guest, which a home or a driver has before its browser.
func (h *Hub) admit(ctx context.Context, spec lease.Spec) (*guest, error) {
	if g := h.guest(spec.ID); g != nil {
		g.readFlags(spec.Options.LaunchFlags) // a driver's are known only now
		return g, nil
	}
	g, err := newGuest(ctx, spec)
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.guests[spec.ID] = g
	}
	return g, err
}

func (h *Hub) dismiss(leaseID string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if g := h.guests[leaseID]; g != nil && !g.driven { // another browser may be tried for a driver's lease
		delete(h.guests, leaseID)
	}
}

func (h *Hub) guest(leaseID string) *guest {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.guests[leaseID]
}

// Serve is the broker's end of a lease's Tunnel stream, whose first message has been read.
func (h *Hub) Serve(leaseID string, stream link.Messages[pb.TunnelRequest, pb.TunnelResponse]) error {
	g := h.guest(leaseID)
	if g == nil || !g.tunnel {
		return refuse.Unsupported.Errorf("the lease has no tunnel: see the capabilities and notices of its grant")
	}
	return g.serve(socketmux.Stream{
		Send: func(frame *pb.SocketFrame) error { return stream.Send(&pb.TunnelResponse{Frame: frame}) },
		Recv: func() (*pb.SocketFrame, error) {
			request, err := stream.Recv()
			return request.GetFrame(), err
		},
	})
}
