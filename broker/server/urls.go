package server

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
)

// schemeHeader is how a proxy that ends TLS says so. A client that sets it changes only the URLs that it is told.
const schemeHeader = "X-Forwarded-Proto"

// urls says how workers and people reach the HTTP port.
type urls struct {
	grpc, http net.Addr
	advertised *url.URL // may be nil
	tls        bool
}

// secures reports whether a listener speaks TLS. A Unix socket never does: its file's permissions guard it.
func (u *urls) secures(addr net.Addr) bool { return u.tls && addr.Network() != "unix" }

// forWorker is the HTTP port for the caller of an RPC, or nil if it has no URL.
func (u *urls) forWorker(ctx context.Context) *url.URL {
	addr, isTCP := u.http.(*net.TCPAddr)
	if u.advertised != nil || !isTCP {
		return u.advertised
	}
	return socketURL(u.secures(addr), net.JoinHostPort(u.httpHost(ctx, addr), strconv.Itoa(addr.Port)))
}

// ofLease is a lease's cdp_url, or empty.
func (u *urls) ofLease(ctx context.Context, l *sessions.Lease) string {
	base := u.forWorker(ctx)
	if base == nil {
		return ""
	}
	return base.JoinPath(devtools.BrowserPath(l.ID() + "." + l.Secret())).String()
}

// httpHost prefers the name by which the worker has reached gRPC, which is the one that it can route to and that the
// certificate has, where that name leads to the HTTP port too.
func (u *urls) httpHost(ctx context.Context, addr *net.TCPAddr) string {
	called := (&url.URL{Host: visitOf(ctx).authority}).Hostname()
	grpcAddr, _ := u.grpc.(*net.TCPAddr)
	beside := grpcAddr != nil && grpcAddr.IP.Equal(addr.IP) && u.secures(addr)
	if called != "" && (addr.IP.IsUnspecified() || beside) {
		return called
	}
	return addr.IP.String()
}

// socketBase is the HTTP port by the way that r came, which is the one that is sure to work for its client.
func (u *urls) socketBase(r *http.Request) *url.URL {
	if u.advertised != nil && strings.EqualFold(r.Host, u.advertised.Host) {
		return u.advertised
	}
	return socketURL(r.TLS != nil || r.Header.Get(schemeHeader) == "https", r.Host)
}

func socketURL(secure bool, host string) *url.URL {
	if secure {
		return &url.URL{Scheme: "wss", Host: host}
	}
	return &url.URL{Scheme: "ws", Host: host}
}
