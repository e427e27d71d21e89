package tunnel

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	xproxy "golang.org/x/net/proxy"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/peer"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/socketmux"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newNetwork is a launched browser's, with the leases "a" and "b", which have no tunnel.
func newNetwork(t testing.TB, config Config) *network {
	config.Log = slog.New(slog.DiscardHandler)
	h := New(config)
	t.Cleanup(h.Wait)
	for _, id := range []string{"a", "b"} {
		_, err := h.admit(t.Context(), lease.Spec{ID: id})
		must(t, err)
	}
	return h.launchedNetwork(t.Context(), 0)
}

func newRoute(t testing.TB, n *network, leaseID, params string) *route {
	r, err := n.Route(leaseID, envelope.ParseObject([]byte(params)))
	must(t, err)
	return r.(*route)
}

// listen serves each connection on loopback, and returns the port.
func listen(t testing.TB, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// through connects as the browser would.
func through(r *route, address string) (net.Conn, error) {
	socks, _ := xproxy.SOCKS5("tcp", r.listener.Addr().String(), nil, nil)
	return socks.Dial("tcp", address)
}

func TestGuardsJudgeWhatIsDialled(t *testing.T) {
	errDialled := errors.New("dialled")
	own := func(ip string) []net.Addr {
		return []net.Addr{&net.UnixAddr{}, &net.TCPAddr{IP: net.ParseIP(ip), Port: 7070}}
	}
	for name, c := range map[string]struct {
		config   Config
		loopback error
	}{
		"on loopback":     {Config{Listeners: own("127.0.0.1")}, errDialled},
		"beyond loopback": {Config{Listeners: own("0.0.0.0")}, errLoopback},
		"allowed":         {Config{Listeners: own("::"), AllowHostLoopback: true}, errDialled},
	} {
		n := newNetwork(t, c.config)
		// No packet leaves: "to_IP" resolves to that address, and the dialer only tells what it was given.
		n.hub.resolve = func(_ context.Context, _, host string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(strings.TrimPrefix(host, "to_"))}, nil
		}
		n.hub.dial = func(_ context.Context, address string) (socketmux.Conn, error) {
			if _, err := netip.ParseAddrPort(address); err != nil {
				t.Errorf("%s would be resolved again", address)
			}
			return nil, errDialled
		}
		d := dialer{newRoute(t, n, "a", "{}"), n.hub.guest("a")}
		for want, addresses := range map[*error]string{
			&c.loopback: "localhost:80 to_127.0.0.2:80 0.0.0.0:80 [::]:80 [::1]:80 [::ffff:127.0.0.1]:80",
			new(error(errLinkLocal)): "169.254.1.1:80 to_169.254.1.1:80 [fe80::1%lo]:80 [::ffff:169.254.1.1]:80 " +
				"[64:ff9b::a9fe:101]:80 [fd00:ec2::254]:80",
			new(error(errOwnPort)): "localhost:7070 to_127.9.9.9:7070 0.0.0.0:7070 [::]:7070 " +
				newRoute(t, n, "b", "{}").listener.Addr().String(),
			&errDialled: "192.0.2.1:7070 to_10.0.0.1:80",
		} {
			for address := range strings.FieldsSeq(addresses) {
				target, err := hostpattern.ParseTarget(address, 0)
				must(t, err)
				if _, err := d.open(t.Context(), "http", target); !errors.Is(err, *want) {
					t.Errorf("%s: %s gave %v, want %v", name, address, err, *want)
				}
			}
		}
	}
}

func TestARouteServesOneLeaseAtATime(t *testing.T) {
	server := "localhost:" + listen(t, echo)
	r := newRoute(t, newNetwork(t, Config{}), "", "{}")
	for _, next := range []func(){func() { r.Assign("") }, r.Close} {
		if _, err := through(r, server); err == nil {
			t.Fatal("nobody's route connects")
		}
		r.Assign("a")
		conn, err := through(r, server)
		must(t, err)
		next()
		if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("a connection of the last lease was not reset: %v", err)
		}
		conn.Close()
	}
}

func TestARouteRefusesStrangers(t *testing.T) {
	if runtime.GOOS == "linux" && !peer.Tells("tcp") {
		t.Error("the kernel's answer about a socket was not understood")
	}
	server := "localhost:" + listen(t, echo)
	for name, change := range map[string]func(*caller){
		"user": func(p *caller) { p.user++ }, "address": func(p *caller) { p.ip = p.ip.Next() },
	} {
		n := newNetwork(t, Config{})
		change(&n.browser)
		if _, err := through(newRoute(t, n, "a", "{}"), server); err == nil {
			t.Errorf("another %s than the browser's got through", name)
		}
	}
}

func TestAClosedRoutesPortRests(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var p ports
		listener, err := p.listen(entrance{bind: loopback})
		must(t, err)
		port := portOf(listener)
		if p.release(listener); p.isOpen(port) || p.claim(port, true) {
			t.Error("the port is in use right after its release")
		}
		if time.Sleep(rest); !p.claim(port, true) {
			t.Error("the port never comes back")
		}
	})
}

func TestAClientsSOCKS4Proxy(t *testing.T) {
	proxy := listen(t, func(conn net.Conn) {
		request := make([]byte, 9)
		_, _ = io.ReadFull(conn, request)
		_, _ = conn.Write(append([]byte{0, 90, 0, 0, 0, 0, 0, 0}, request...))
	})
	params := `{"proxyServer":"socks4://localhost:` + proxy + `","proxyBypassList":"<-loopback>"}`
	conn, err := through(newRoute(t, newNetwork(t, Config{}), "a", params), "localhost:258")
	must(t, err)
	defer conn.Close()
	if got, _ := io.ReadAll(conn); string(got) != "\x04\x01\x01\x02\x7f\x00\x00\x01\x00" {
		t.Errorf("the proxy was asked %q", got)
	}
}

// worker answers the first dial that it hears with answer, or with nil stays silent.
func worker(ctx context.Context, answer *pb.SocketConnected) socketmux.Stream {
	frames := make(chan *pb.SocketFrame, 1)
	return socketmux.Stream{
		Send: func(frame *pb.SocketFrame) error {
			if answer != nil && frame.GetDial() != nil {
				frames <- &pb.SocketFrame{Socket: frame.GetSocket(), Step: &pb.SocketFrame_Connected{Connected: answer}}
			}
			return nil
		},
		Recv: func() (*pb.SocketFrame, error) {
			select {
			case frame := <-frames:
				return frame, nil
			case <-ctx.Done():
				return nil, io.EOF
			}
		},
	}
}

func TestAPageWaitsForTheStream(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		h := New(Config{Listeners: []net.Addr{&net.TCPAddr{Port: 7070}}, Log: slog.New(slog.DiscardHandler)})
		g, err := h.admit(t.Context(), lease.Spec{Options: lease.Options{Tunnel: true}})
		must(t, err)
		open := func() error {
			_, err := dialer{&route{network: &network{hub: h}}, g}.open(t.Context(), "",
				hostpattern.NewTarget("localhost", 7070))
			return err
		}
		if began, err := time.Now(), open(); !errors.Is(err, errNoStream) || time.Since(began) != connectTimeout {
			t.Errorf("without a stream: %v after %s", err, time.Since(began))
		}
		// A dead stream comes, and then a live one, from a host where the broker's port number is free for any use.
		time.AfterFunc(time.Second, func() { _ = g.serve(worker(t.Context(), nil)) })
		time.AfterFunc(2*time.Second, func() {
			_ = g.serve(worker(t.Context(), &pb.SocketConnected{Address: "127.0.0.1:7070", Network: "elsewhere"}))
		})
		must(t, open())
	})
}

// BenchmarkConnect is what a route adds to each new connection.
func BenchmarkConnect(b *testing.B) {
	port := listen(b, func(net.Conn) {})
	n := newNetwork(b, Config{})
	n.hub.resolve = func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr(loopback)}, nil
	}
	r := newRoute(b, n, "a", "{}")
	for name, dial := range map[string]func() (net.Conn, error){
		"direct": func() (net.Conn, error) { return net.Dial("tcp", loopback+":"+port) },
		"routed": func() (net.Conn, error) { return through(r, "site:"+port) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				conn, err := dial()
				must(b, err)
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		})
	}
}

func TestAConnectionOutwaitsALongCut(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		toWorker, toBroker := make(chan *pb.SocketFrame, 9), make(chan *pb.SocketFrame, 9)
		defer close(toBroker)
		mux := socketmux.New(t.Context(), socketmux.Stream{
			Send: func(frame *pb.SocketFrame) error { toWorker <- frame; return nil },
			Recv: func() (*pb.SocketFrame, error) {
				if frame, open := <-toBroker; open {
					return frame, nil
				}
				return nil, io.EOF
			},
		}, nil)
		go func() { _ = mux.Run() }()
		for _, verdict := range []error{nil, errOwnPort} {
			ctx, cancel := context.WithTimeout(t.Context(), connectTimeout)
			conn, err := dialOn(ctx, mux, hostpattern.Target{}, func(*pb.SocketConnected) error { return verdict })
			cancel()
			must(t, err)
			connected := &pb.SocketFrame{Socket: (<-toWorker).GetSocket(),
				Step: &pb.SocketFrame_Connected{Connected: &pb.SocketConnected{}}}
			time.AfterFunc(time.Minute, func() { toBroker <- connected })
			if _, err := conn.Write([]byte("GET")); !errors.Is(err, verdict) {
				t.Errorf("writing gave %v, want %v", err, verdict)
			}
			synctest.Wait()
			if sent := len(toWorker) > 0; sent != (verdict == nil) {
				t.Errorf("with the verdict %v, sent is %t", verdict, sent)
			} else if sent {
				<-toWorker
			}
		}
	})
}
