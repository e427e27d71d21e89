package tunnel

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

// Outlet is the way to the network for a lease's driver, and for a browser that the driver runs itself.
type Outlet struct {
	hub   *Hub
	guest *guest
}

// OutletFor admits a lease before it has a browser. ownProxy connects to a proxy that its driver runs on a port, if
// there is one. Close must follow.
func (h *Hub) OutletFor(
	ctx context.Context, spec lease.Spec, warn func(string), ownProxy func(port uint16) (socketmux.Conn, error),
) (*Outlet, error) {
	g, err := newGuest(ctx, spec)
	if err != nil {
		return nil, refuse.Invalid.Errorf("--expose: %v", err)
	}
	g.driven, g.driversProxy = true, ownProxy
	g.outcomes.warnBy(warn)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.guests[spec.ID] = g
	return &Outlet{h, g}, nil
}

// Close forgets the lease.
func (o *Outlet) Close() {
	o.hub.mu.Lock()
	defer o.hub.mu.Unlock()
	delete(o.hub.guests, o.guest.id)
}

// Guard keeps pages off ports of the host on which drivers listen, until release.
func (h *Hub) Guard(ports []uint16) (release func()) {
	for _, port := range ports {
		h.ports.claim(port, false)
	}
	return func() {
		for _, port := range ports {
			h.ports.unclaim(port)
		}
	}
}

func (o *Outlet) newRoute(ctx context.Context, private bool, clients *proxyrules.Rules) *route {
	n := o.hub.launchedNetwork(ctx, 0)
	n.private = private
	return n.newRoute(o.guest.id, clients)
}

// ServeBrowser serves a browser's proxy until ctx ends, and returns its protocol. private says that nobody else can
// reach the listener. clients is the proxy that the client has asked for, and may be nil.
func (o *Outlet) ServeBrowser(
	ctx context.Context, listener *net.TCPListener, private bool, clients *proxyrules.Rules,
) proxyrules.Protocol {
	r := o.newRoute(ctx, private, clients)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	o.hub.serving.Go(func() { r.accept(listener) })
	return r.protocol
}

// ServeDriver makes the connections that a driver asks for, until ctx ends. The driver sends HOST:PORT on a line. The
// answer is an empty line, or one with an error code of Node.js.
func (o *Outlet) ServeDriver(ctx context.Context, listener *net.UnixListener) {
	d := dialer{o.newRoute(ctx, true, nil), o.guest}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	o.hub.serving.Go(func() {
		for ctx.Err() == nil {
			conn, err := listener.AcceptUnix()
			if err != nil {
				wait.For(ctx, acceptRetry)
				continue
			}
			o.hub.serving.Go(func() { _ = contain.Do(func() { d.serveDriver(ctx, conn) }) })
		}
	})
}

func (d dialer) serveDriver(ctx context.Context, conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	line, err := bufio.NewReaderSize(conn, 512).ReadSlice('\n')
	if err != nil {
		return
	}
	next, err := d.openStream(ctx, strings.TrimSpace(string(line)))
	if err != nil {
		_, _ = fmt.Fprintln(conn, nodeError(err))
		return
	}
	_, _ = fmt.Fprintln(conn) // Join finds a failure
	socketmux.Join(ctx, conn, next, nil)
}

// openStream also asks an operator's HTTP proxy for a tunnel, which a browser would do itself.
func (d dialer) openStream(ctx context.Context, address string) (socketmux.Conn, error) {
	target, err := hostpattern.ParseTarget(address, 0)
	if err != nil {
		return nil, socketmux.ErrUnknownHost
	}
	next, err := d.open(ctx, "https", target)
	if err != nil || !next.proxy.SpeaksHTTP() {
		return next.Conn, err
	}
	defer context.AfterFunc(ctx, func() { _ = next.Close() })()
	ask := request{method: http.MethodConnect, url: address, version: "HTTP/1.1", headers: []string{"Host: " + address}}
	_, _ = io.WriteString(next, ask.headFor(next, false)) // reading finds a failure
	answer, err := readHead(bufio.NewReader(next))
	if err != nil || !strings.Contains(answer[0], " 200") {
		_ = next.Close()
		return nil, socketmux.ErrUnreachable
	}
	return next.Conn, nil
}

var nodeErrors = map[socketmux.Failure]string{
	socketmux.ErrRefused: "ECONNREFUSED", socketmux.ErrUnknownHost: "ENOTFOUND", socketmux.ErrTimedOut: "ETIMEDOUT",
}

func nodeError(err error) string {
	if cause := explain(err); cause != nil && cause.why != "" {
		return "EACCES (" + cause.why + ")"
	}
	return cmp.Or(nodeErrors[socketmux.FailureOf(err)], "EHOSTUNREACH")
}
