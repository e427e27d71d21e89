package socketmux

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// lastWords is how long a server may go on after the browser has finished. One that never hangs up would
	// otherwise keep its socket for the life of the lease.
	lastWords = 30 * time.Second
	// dialTimeout bounds one attempt to connect.
	dialTimeout = 30 * time.Second
	// headStart is how long an address is tried alone, before the next one is too.
	headStart = 300 * time.Millisecond
)

// Conn is a connection that can be half closed.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Join passes bytes both ways until both have finished, and closes the connections. A failure of either, or the end
// of ctx, resets both. Between TCP connections the kernel does the copying. A non-nil upload replaces the plain copy
// from the browser to the server.
func Join(ctx context.Context, browser, server Conn, upload func() error) {
	reset := sync.OnceFunc(func() {
		Reset(browser)
		Reset(server)
	})
	defer browser.Close()
	defer server.Close()
	defer context.AfterFunc(ctx, reset)()
	downloaded := make(chan struct{})
	go func() {
		defer close(downloaded)
		if _, err := io.Copy(browser, server); err != nil || browser.CloseWrite() != nil {
			reset()
		}
	}()
	var err error
	if upload != nil {
		err = upload()
	} else {
		_, err = io.Copy(server, browser)
	}
	if err == nil {
		err = server.CloseWrite()
	}
	grace := lastWords
	if err != nil {
		grace = time.Second // a server that refuses an upload has often said why
	}
	defer time.AfterFunc(grace, reset).Stop()
	<-downloaded
}

// Reset closes a connection so that its peer cannot take the cut for the end of the data.
func Reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // its own Close says goodbye, and may wait
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // it may be closed already
	}
	_ = conn.Close()
}

// DialTCP connects to an address.
func DialTCP(ctx context.Context, address string) (Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// DialFirst returns the first connection that it gets to any of the addresses, which it tries in order. net.Dialer
// does that only for addresses that it has resolved itself.
func DialFirst(ctx context.Context, ips []netip.Addr, dial func(context.Context, netip.Addr) (Conn, error)) (Conn, error) {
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
			if running--; a.err != nil {
				failures = append(failures, a.err)
			} else if first != nil {
				_ = a.conn.Close()
			} else {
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
