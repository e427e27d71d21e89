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

// cdpURL is a lease's WebSocket for the worker of a Hold stream, or empty if the HTTP port has no URL.
func (s *Server) cdpURL(ctx context.Context, l *sessions.Lease) string {
	base := s.advertised
	if addr, ok := s.httpAddr.(*net.TCPAddr); ok && base == nil {
		base = socketURL(s.secures(addr), net.JoinHostPort(s.httpHost(ctx, addr), strconv.Itoa(addr.Port)))
	}
	if base == nil {
		return ""
	}
	return base.JoinPath(devtools.BrowserPath(l.ID() + "." + l.Secret())).String()
}

// httpHost prefers the name by which the worker has reached gRPC, which is the one that it can route to and that the
// certificate has, where that name leads to the HTTP port too.
func (s *Server) httpHost(ctx context.Context, addr *net.TCPAddr) string {
	called := (&url.URL{Host: visitOf(ctx).authority}).Hostname()
	grpcAddr, _ := s.grpcAddr.(*net.TCPAddr)
	beside := grpcAddr != nil && grpcAddr.IP.Equal(addr.IP) && s.secures(addr)
	if called != "" && (addr.IP.IsUnspecified() || beside) {
		return called
	}
	return addr.IP.String()
}

// socketBase is the HTTP port by the way that r came, which is the one that is sure to work for its client.
func (s *Server) socketBase(r *http.Request) *url.URL {
	if s.advertised != nil && strings.EqualFold(r.Host, s.advertised.Host) {
		return s.advertised
	}
	return socketURL(r.TLS != nil || r.Header.Get(schemeHeader) == "https", r.Host)
}

func socketURL(secure bool, host string) *url.URL {
	if secure {
		return &url.URL{Scheme: "wss", Host: host}
	}
	return &url.URL{Scheme: "ws", Host: host}
}
