package standin

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/peer"
)

func checkPort(port string) error {
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && port != "" {
		return fmt.Errorf("--remote-debugging-port=%.20s is not a port number", port)
	}
	return nil
}

// servePort serves --remote-debugging-port until ctx ends, and announces it in both of Chrome's ways.
func (b *browser) servePort(ctx context.Context, endpoint devtools.Endpoint, serving *sync.WaitGroup) error {
	if address := b.args.address; address != "" && address != "127.0.0.1" && address != "localhost" {
		b.Notice("--remote-debugging-address does not apply: the port is open on 127.0.0.1 alone")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:"+b.args.port)
	if err != nil && b.args.opensSite() {
		// Chrome goes on as well. Karma asks for port 9222 in every run, and never connects.
		b.Notice(fmt.Sprintf("a browser runs without its --remote-debugging-port: %v", err))
		return nil
	} else if err != nil {
		return fmt.Errorf("--remote-debugging-port: %w", err)
	}
	endpoint.Public = true // go-rod, chromedriver and Lighthouse keep only the port
	server := devtools.Serve(ownUserOnly{listener}, endpoint.Path, endpoint)
	serving.Go(func() {
		<-ctx.Done()
		server.Close()
	})
	if b.args.dataDir != "" {
		port := listener.Addr().(*net.TCPAddr).Port
		if err := leaveFile(b.args.dataDir, "DevToolsActivePort", fmt.Sprintf("%d\n%s", port, endpoint.Path)); err != nil {
			return err
		}
	}
	b.order(order{Stderr: "\nDevTools listening on " + server.URL() + "\n"})
	return nil
}

// ownUserOnly hangs up on the other users of a shared machine, since the port has no secret.
type ownUserOnly struct{ net.Listener }

func (l ownUserOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !peer.Tells("tcp") || peer.Of(conn).IsSelfOrRoot() {
			return conn, err
		}
		_ = conn.Close()
	}
}
