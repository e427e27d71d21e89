package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

const (
	// connectTimeout bounds the way to a server, with any wait for the worker's stream. Chrome gives up after 30 s.
	connectTimeout = socketmux.DialTimeout + 3*time.Second
	// glance bounds the lookup of a name that the operator's proxy will resolve. Behind one there is often no DNS.
	glance = 500 * time.Millisecond
)

// hop is a connection to a server, or to an HTTP proxy that has yet to hear the request.
type hop struct {
	socketmux.Conn
	proxy   proxyrules.Proxy
	clients bool           // the proxy is the client's
	address netip.AddrPort // that was reached
}

// dialer finds the way for one lease's connections on one route.
type dialer struct {
	route *route
	guest *guest
}

// open connects as a browser on the worker would: by the client's proxy, and otherwise direct.
func (d dialer) open(ctx context.Context, scheme string, target hostpattern.Target) (hop, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	next, err := d.viaAny(ctx, d.route.clients.For(scheme, target), target, d.toClientsProxy,
		func() (hop, error) { return d.direct(ctx, scheme, target) })
	d.guest.outcomes.add(target, next.address, err)
	if err != nil {
		d.route.hub.config.Log.Debug("a page's connection failed", "lease", d.guest.id, "to", target, "error", err)
	}
	return next, err
}

type proxyDialer func(ctx context.Context, address hostpattern.Target) (hop, error)

// viaAny tries proxies in turn.
func (d dialer) viaAny(ctx context.Context, proxies []proxyrules.Proxy, target hostpattern.Target, dial proxyDialer,
	direct func() (hop, error),
) (next hop, err error) {
	if len(proxies) == 0 {
		return direct()
	}
	for _, proxy := range proxies {
		if proxy.Protocol == proxyrules.Direct {
			return direct()
		}
		if next, err = dial(ctx, proxy.Address); err != nil {
			err = fmt.Errorf("%w: %w", err, errProxyDown) // a guard's word comes first
			continue
		}
		next.proxy = proxy
		if next.Conn, err = d.greet(ctx, next.Conn, proxy, target); err == nil {
			break
		}
	}
	return next, err
}

// toClientsProxy dials from the worker, where the client would expect it. A worker that has not seen the proxy named,
// because the client connects by the grant's URL, leaves it to the broker.
func (d dialer) toClientsProxy(ctx context.Context, address hostpattern.Target) (hop, error) {
	if d.guest.driversProxy != nil && address.IsLoopback() {
		if conn, err := d.guest.driversProxy(address.Port); err == nil {
			return hop{Conn: conn, clients: true}, nil
		}
	}
	if d.guest.tunnel {
		if next, err := d.fromWorker(ctx, address); !errors.Is(err, socketmux.ErrNotExposed) {
			next.clients = true
			return next, err
		}
	}
	next, err := d.fromBroker(ctx, address)
	next.clients = true
	return next, err
}

// toOperatorsProxy is not guarded: such a proxy is often on loopback.
func (d dialer) toOperatorsProxy(ctx context.Context, address hostpattern.Target) (hop, error) {
	conn, err := d.route.hub.dial(ctx, address.String())
	return hop{Conn: conn}, err
}

// direct is the way without a proxy of the client's: to the worker, or out from the broker's host.
func (d dialer) direct(ctx context.Context, scheme string, target hostpattern.Target) (hop, error) {
	mapped, ok := d.guest.mapping().Apply(target)
	if !ok {
		return hop{}, socketmux.ErrUnknownHost
	}
	if d.guest.isWorkers(mapped) {
		return d.fromWorker(ctx, mapped)
	}
	proxies := d.route.wayOut.For(scheme, target) // a proxy hears the request's own host, so that is judged
	if len(proxies) > 0 && d.mustStayHere(ctx, target) {
		proxies = nil
	}
	return d.viaAny(ctx, proxies, target, d.toOperatorsProxy, func() (hop, error) { return d.fromBroker(ctx, mapped) })
}

// mustStayHere keeps from the operator's proxy what is the worker's, and what the guard would refuse.
func (d dialer) mustStayHere(ctx context.Context, target hostpattern.Target) bool {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	ips, _ := d.resolve(ctx, target) // a name that only the proxy knows is the proxy's to judge
	return slices.ContainsFunc(ips, func(ip netip.Addr) bool {
		return isLoopback(ip.Unmap()) || d.route.hub.guard.judge(netip.AddrPortFrom(ip, target.Port)) != nil
	})
}

func (d dialer) resolve(ctx context.Context, target hostpattern.Target) ([]netip.Addr, error) {
	if ip := target.IP(); ip.IsValid() {
		return []netip.Addr{ip}, nil
	} else if target.IsLocalhost() {
		return hostpattern.LocalhostIPs(), nil
	}
	return d.route.hub.resolve(ctx, "ip", target.Host)
}

// fromBroker resolves once, and dials the very addresses that it has judged.
func (d dialer) fromBroker(ctx context.Context, target hostpattern.Target) (hop, error) {
	target, ok := d.route.mapping.Apply(target)
	if !ok {
		return hop{}, socketmux.ErrUnknownHost
	}
	ips, err := d.resolve(ctx, target)
	if err != nil {
		d.askWorkerOf(ctx, target)
		return hop{}, err
	}
	var addresses sync.Map // by connection, since several may be tried at once
	conn, err := socketmux.DialFirst(ctx, ips, func(ctx context.Context, ip netip.Addr) (socketmux.Conn, error) {
		address := netip.AddrPortFrom(ip.Unmap(), target.Port)
		if d.guest.tunnel && isLoopback(address.Addr()) {
			next, err := d.fromWorker(ctx, hostpattern.NewTarget(address.Addr().String(), target.Port))
			addresses.Store(next.Conn, address)
			return next.Conn, err
		}
		if err := d.route.hub.guard.judge(address); err != nil {
			return nil, err
		}
		conn, err := d.route.hub.dial(ctx, address.String())
		addresses.Store(conn, address)
		return conn, err
	})
	found, _ := addresses.Load(conn)
	address, _ := found.(netip.AddrPort)
	return hop{Conn: conn, address: address}, err
}

// askWorkerOf gives the worker cause to look up a name that the broker cannot, and to advise its user.
func (d dialer) askWorkerOf(ctx context.Context, target hostpattern.Target) {
	if !d.guest.tunnel {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	if next, err := d.fromWorker(ctx, target); err == nil {
		_ = next.Close()
	}
}

// fromWorker does not let a worker on the broker's own host be a page's way round the guard. That host's loopback is
// the worker's too.
func (d dialer) fromWorker(ctx context.Context, target hostpattern.Target) (hop, error) {
	var address atomic.Value // a connection that is still pending has none yet
	conn, err := d.guest.dial(ctx, target, func(peer *pb.SocketConnected) error {
		reached, _ := netip.ParseAddrPort(peer.GetAddress())
		address.Store(reached)
		if peer.GetNetwork() != socketmux.ThisNetwork() {
			return nil
		}
		if err := d.route.hub.guard.judge(reached); !errors.Is(err, errLoopback) {
			return err
		}
		return nil
	})
	reached, _ := address.Load().(netip.AddrPort)
	return hop{Conn: conn, address: reached}, err
}
