// Package tunnel is the worker's end of a lease's Tunnel stream. It makes the connections that the lease's pages ask
// for: to loopback, to its own addresses, to the hosts that the worker exposed or has in its hosts file, and to proxies
// that its own clients named. It makes no other.
package tunnel

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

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
	hosts   []string // sorted
	warn    func(string)
	advised sync.Map // by host
	proxies sync.Map // its keys are the hostpattern.Target of each named proxy
}

// New returns a worker for the lease that was asked for with options.
func New(options *v1.LeaseOptions, warn func(text string)) (*Worker, error) {
	exposed, err := hostpattern.ParseList(options.GetTunnel().GetExpose())
	if err != nil {
		return nil, err
	}
	w := &Worker{exposed: exposed, hosts: options.GetTunnel().GetHosts(), warn: warn}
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
	_, listed := slices.BinarySearch(w.hosts, strings.TrimSuffix(target.Host, "."))
	if _, named := w.proxies.Load(target); !named && !listed && !target.IsLoopback() && !w.exposed.Matches(target) {
		w.advise(ctx, target)
		return nil, socketmux.ErrNotExposed
	}
	return socketmux.DialTCP(ctx, target.String())
}

// advise is for a host that the broker asks for although it is not exposed, as it does when it cannot resolve the name.
func (w *Worker) advise(ctx context.Context, target hostpattern.Target) {
	if _, again := w.advised.LoadOrStore(target.Host, nil); again || target.IP().IsValid() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := net.DefaultResolver.LookupHost(ctx, target.Host); err == nil {
		w.warn(fmt.Sprintf("%s resolves on this machine and not on the broker: add --expose %[1]s", target.Host))
	}
}

// OwnHosts returns this machine's addresses and the names in its hosts file, sorted. Of a long file that blocks sites,
// it takes the first.
func OwnHosts() (names []string) {
	addresses, _ := net.InterfaceAddrs() // a sandbox may hide them
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			names = append(names, prefix.Addr().String())
		}
	}
	path := "/etc/hosts"
	if runtime.GOOS == "windows" {
		path = os.Getenv("SystemRoot") + `\System32\drivers\etc\hosts`
	}
	text, _ := os.ReadFile(path) // there need be none
	var blocked []string
	for line := range strings.Lines(strings.ToLower(string(text))) {
		entry, _, _ := strings.Cut(line, "#")
		fields := strings.Fields(entry)
		for _, name := range fields[min(1, len(fields)):] {
			switch target, err := hostpattern.ParseTarget(name, 1); {
			case err != nil || target.IsLocalhost():
			case fields[0] == "0.0.0.0":
				blocked = append(blocked, target.Host)
			default:
				names = append(names, target.Host)
			}
		}
	}
	names = append(names, blocked...)
	names = names[:min(len(names), hostpattern.MaxHosts)]
	slices.Sort(names)
	return slices.Compact(names)
}
