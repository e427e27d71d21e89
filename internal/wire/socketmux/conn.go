package socketmux

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	// lastWords is how long a server may go on after the browser has finished. One that never hangs up would
	// otherwise keep its socket for the life of the lease.
	lastWords = 30 * time.Second
	// linger is how long a server may go on after the browser has gone, and lingerBytes how much it may send. A
	// server that has not read the end yet would otherwise be answered with a reset.
	linger, lingerBytes = time.Second, Window
	// DialTimeout bounds one attempt to connect.
	DialTimeout = 22 * time.Second
	// headStart is how long an address is tried alone, before the next one is too.
	headStart = 300 * time.Millisecond
)

// Conn is a connection that can be half closed.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Join passes bytes both ways until both have finished, and closes the connections. A failure of the server, or the
// end of ctx, resets the browser. The server always gets an orderly end, as it does from a Chrome that closes a
// context or exits. A non-nil upload replaces the plain copy from the browser to the server.
func Join(ctx context.Context, browser, server Conn, upload func() error) {
	defer browser.Close()
	defer transport(server).Close()
	giveUp := time.AfterFunc(math.MaxInt64, func() {
		Reset(browser)
		_ = transport(server).Close()
	})
	defer giveUp.Stop()
	dropBrowser := sync.OnceFunc(func() {
		Reset(browser)
		giveUp.Reset(linger)
	})
	defer context.AfterFunc(ctx, dropBrowser)()

	downloaded := make(chan struct{})
	go func() {
		defer close(downloaded)
		if pass(browser, server) != nil || browser.CloseWrite() != nil {
			dropBrowser()
			_, _ = io.CopyN(io.Discard, server, lingerBytes)
		}
	}()
	if upload == nil {
		upload = func() error { return pass(server, browser) }
	}
	patience := lastWords
	if errors.Join(upload(), server.CloseWrite()) != nil {
		patience = linger // a server that refuses an upload has often said why
	}
	if !wait.AtMost(patience, downloaded) {
		giveUp.Reset(0)
		<-downloaded
	}
}

// pass is io.Copy without splice, whose pipes would triple the descriptors that a connection takes.
func pass(to io.Writer, from io.Reader) error {
	_, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
	return err
}

// transport is the connection under TLS, whose own Close says goodbye and may wait.
func transport(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// Reset closes a connection so that its peer cannot take the cut for the end of the data.
func Reset(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0) // it may be closed already
	}
	_ = conn.Close()
}

// DialTCP connects to an address.
func DialTCP(ctx context.Context, address string) (Conn, error) {
	conn, err := (&net.Dialer{Timeout: DialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// DialFirst returns the first connection that it gets to any of the addresses, which it tries in order. net.Dialer
// does that only for addresses that it has resolved itself.
func DialFirst(
	ctx context.Context, ips []netip.Addr, dial func(context.Context, netip.Addr) (Conn, error),
) (Conn, error) {
	if len(ips) == 1 {
		return dial(ctx, ips[0])
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn Conn
		err  error
	}
	var first Conn
	var failures []error
	attempts := make(chan attempt)
	for running := 0; running > 0 || first == nil && len(ips) > 0; {
		var next <-chan time.Time
		if first == nil && len(ips) > 0 {
			go func(ip netip.Addr) {
				conn, err := dial(ctx, ip)
				attempts <- attempt{conn, err}
			}(ips[0])
			running, ips, next = running+1, ips[1:], time.After(headStart)
		}
		select {
		case <-next:
		case a := <-attempts:
			running--
			switch {
			case a.err != nil:
				failures = append(failures, a.err)
			case first != nil:
				_ = a.conn.Close()
			default:
				first = a.conn
				cancel()
			}
		}
	}
	if first == nil {
		return nil, errors.Join(failures...)
	}
	return first, nil
}

// ThisNetwork is equal for processes that share a loopback.
var ThisNetwork = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if namespace, err := os.Readlink("/proc/self/ns/net"); err == nil {
		return strings.TrimSpace(string(boot)) + " " + namespace
	}
	host, _ := os.Hostname()
	return host
})
