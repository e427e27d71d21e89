package tunnel

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/peer"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
)

// Bypass lists. Chrome matches them against names, so only the first lets the broker judge every address.
const (
	bypassNothing     = "<-loopback>"
	bypassAllButLocal = "*;<-loopback>;169.254.0.0/16;fe80::/10"
)

const loopback = "127.0.0.1"

// entrance is where a browser finds its routes.
type entrance struct {
	host string // as the browser dials it
	bind string
	// port, unless it is 0, is the only one that the browser can reach. Each listener then has an address of its own.
	port uint16
}

func (e entrance) proxyURL(protocol proxyrules.Protocol, listener *net.TCPListener) string {
	if e.port != 0 {
		return string(protocol) + "://" + listener.Addr().String()
	}
	return string(protocol) + "://" + net.JoinHostPort(e.host, strconv.Itoa(int(portOf(listener))))
}

// network makes the routes of one browser.
type network struct {
	hub      *Hub
	ctx      context.Context // ends with the browser
	launched bool
	private  bool // only the browser can reach its listeners
	entrance entrance
	browser  caller
	wayOut   *proxyrules.Rules // the operator's or the owner's
	mapping  hostpattern.Mapping
}

func (h *Hub) launchedNetwork(ctx context.Context, onlyPort uint16) *network {
	return &network{
		hub: h, ctx: ctx, launched: true, entrance: entrance{loopback, loopback, onlyPort}, browser: childCaller(),
		wayOut: h.config.Proxy, mapping: h.config.Mapping,
	}
}

// Route implements scope.Network.
func (n *network) Route(leaseID string, params *envelope.Object) (scope.Route, error) {
	g := n.hub.guest(leaseID)
	if !n.launched && (g == nil || !g.tunnel && g.mapping().Empty()) {
		return nil, nil // the owner's settings stay
	}
	clients, err := proxyrules.Parse(params.String("proxyServer"), params.String("proxyBypassList"))
	if err != nil {
		return nil, envelope.Errorf(envelope.CodeInvalidParams, "proxyServer: %v", err)
	}
	if err := params.Err(); err != nil {
		return nil, err
	}
	r, err := n.startRoute(leaseID, clients)
	if err != nil {
		return nil, err
	}
	params.Set("proxyServer", r.proxyRules())
	if n.launched || n.wayOut != nil || clients != nil || len(g.exposed) > 0 || !g.mapping().Empty() {
		params.Set("proxyBypassList", bypassNothing)
	} else {
		params.Set("proxyBypassList", bypassAllButLocal)
	}
	return r, nil
}

// caller is all that can be known of who has connected, since Chrome has no SOCKS authentication.
type caller struct {
	ip   netip.Addr
	user peer.User
}

func (c caller) String() string { return fmt.Sprintf("%s (user %d)", c.ip, c.user) }

// childCaller is a browser that this process has launched.
func childCaller() caller {
	child := caller{netip.MustParseAddr(loopback), peer.Unknown}
	if peer.Tells("tcp") {
		child.user = peer.Self()
	}
	return child
}

// callerOf reports false for a local caller that has hung up already, whose user the system has forgotten.
func callerOf(conn *net.TCPConn) (from caller, open bool) {
	from = caller{conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), peer.Unknown}
	if !peer.Tells("tcp") {
		return from, true
	}
	from.user = peer.Of(conn)
	return from, from.user != peer.Unknown || !from.ip.IsLoopback()
}
