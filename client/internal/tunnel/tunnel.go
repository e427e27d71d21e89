// Package tunnel is the worker's end of a lease's Tunnel stream. It makes the connections that the lease's pages ask
// for: to loopback, to the hosts that the worker exposed, and to proxies that its own clients named. It makes no other.
package tunnel

import (
	"bytes"
	"context"
	"net/netip"
	"sync"

	"github.com/browserbroker/browserbroker/devtools/envelope"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/link"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

// Worker serves one lease.
type Worker struct {
	exposed hostpattern.List
	proxies sync.Map // its keys are the hostpattern.Target of each named proxy
}

// New returns a worker for the lease that was asked for with options.
func New(options *v1.LeaseOptions) (*Worker, error) {
	exposed, err := hostpattern.ParseList(options.GetTunnel().GetExpose())
	if err != nil {
		return nil, err
	}
	w := &Worker{exposed: exposed}
	rules, _ := proxyrules.FromFlags(options.GetLaunchFlags()) // bad flags are the broker's to refuse
	w.allow(rules)
	return w, nil
}

// Observe notes the proxy that a CDP command names, if any.
func (w *Worker) Observe(data []byte) {
	if !bytes.Contains(data, []byte(`"proxyServer"`)) {
		return
	}
	if command, err := envelope.ParseCommand(data); err == nil && command.Method == "Target.createBrowserContext" {
		rules, _ := proxyrules.Parse(envelope.ParseObject(command.Params).String("proxyServer"), "")
		w.allow(rules)
	}
}

func (w *Worker) allow(rules *proxyrules.Rules) {
	for _, proxy := range rules.Proxies() {
		w.proxies.Store(proxy.Address, nil)
	}
}

// Serve serves a Tunnel stream, and returns when that and its connections have ended.
func (w *Worker) Serve(stream link.Messages[v1.TunnelResponse, v1.TunnelRequest]) error {
	return socketmux.New(stream.Context(), socketmux.Stream{
		Send: func(frame *v1.SocketFrame) error { return stream.Send(&v1.TunnelRequest{Frame: frame}) },
		Recv: func() (*v1.SocketFrame, error) {
			response, err := stream.Recv()
			return response.GetFrame(), err
		},
	}, w.dial).Run()
}

func (w *Worker) dial(ctx context.Context, target hostpattern.Target) (socketmux.Conn, error) {
	if target.IsLocalhost() {
		return socketmux.DialFirst(ctx, hostpattern.LocalhostIPs(),
			func(ctx context.Context, ip netip.Addr) (socketmux.Conn, error) {
				return socketmux.DialTCP(ctx, netip.AddrPortFrom(ip, target.Port).String())
			})
	}
	if _, named := w.proxies.Load(target); !named && !target.IsLoopback() && !w.exposed.Matches(target) {
		return nil, socketmux.ErrNotExposed
	}
	return socketmux.DialTCP(ctx, target.String())
}
