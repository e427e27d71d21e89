package attach

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

const dialLimit = 15 * time.Second

// tcp probes idle connections, which also keeps them in the tables of NATs and load balancers.
var tcp = &net.Dialer{
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3},
}

func isSecure(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "wss" }

// withScheme returns a copy of u whose scheme is plain, or its TLS form if u has TLS.
func withScheme(u *url.URL, plain string) *url.URL {
	changed := *u
	changed.Scheme = plain
	if isSecure(u) {
		changed.Scheme += "s"
	}
	return &changed
}

// origin is the http(s):// URL of u's server.
func origin(u *url.URL) string { return withScheme(u, "http").Scheme + "://" + u.Host }

func address(u *url.URL) string {
	ports := map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), ports[u.Scheme]))
}

// dial connects to u's server, through the proxy that the environment names for it.
func dial(ctx context.Context, u *url.URL, roots *x509.CertPool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	via, err := proxyFor(u)
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	if via == nil {
		conn, err = tcp.DialContext(ctx, "tcp", address(u))
	} else if conn, err = dialThrough(ctx, via, address(u), roots); err != nil {
		err = fmt.Errorf("through the proxy %s (NO_PROXY can exempt %s): %w", via.Host, u.Hostname(), err)
	}
	if err != nil {
		return nil, err
	}
	return secure(ctx, conn, u, roots)
}

func proxyFor(u *url.URL) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	config.HTTPProxy, config.HTTPSProxy = cmp.Or(config.HTTPProxy, all), cmp.Or(config.HTTPSProxy, all)
	return config.ProxyFunc()(withScheme(u, "http"))
}

// dialThrough always makes a tunnel, since few proxies pass on a WebSocket's upgrade otherwise.
func dialThrough(ctx context.Context, via *url.URL, target string, roots *x509.CertPool) (net.Conn, error) {
	if via.Scheme != "http" && via.Scheme != "https" {
		socks, err := proxy.FromURL(via, tcp)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", target)
	}
	conn, err := tcp.DialContext(ctx, "tcp", address(via))
	if err != nil {
		return nil, err
	}
	if conn, err = secure(ctx, conn, via, roots); err != nil {
		return nil, err
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target}
	request.Header = http.Header{}
	if password, _ := via.User.Password(); via.User != nil {
		request.SetBasicAuth(via.User.Username(), password)
		request.Header = http.Header{"Proxy-Authorization": request.Header["Authorization"]}
	}
	err = within(ctx, conn, func() error {
		if err := request.Write(conn); err != nil {
			return err
		}
		// The buffer can be dropped: the far end says nothing until it is asked.
		response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // The body is the tunnel.
		if err == nil && response.StatusCode != http.StatusOK {
			return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
		}
		return err
	})
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// secure starts TLS if u asks for it. It closes conn on failure.
func secure(ctx context.Context, conn net.Conn, u *url.URL, roots *x509.CertPool) (net.Conn, error) {
	if !isSecure(u) {
		return conn, nil
	}
	secured := tls.Client(conn, &tls.Config{ServerName: u.Hostname(), RootCAs: roots})
	err := secured.HandshakeContext(ctx)
	if err == nil {
		return secured, nil
	}
	_ = conn.Close()
	if errors.As(err, &x509.UnknownAuthorityError{}) {
		return nil, fmt.Errorf("%w; name the authority's PEM file with --attach-ca", err)
	}
	if errors.As(err, &tls.RecordHeaderError{}) {
		return nil, errors.New("the server does not speak TLS; use http:// or ws://")
	}
	return nil, fmt.Errorf("TLS handshake: %w", err)
}
