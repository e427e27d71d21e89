package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/devtools"
)

const (
	metricsPattern = "GET /metrics"
	// tokenKey is where a query string has the token, for clients that take only a URL.
	tokenKey = "token"
)

func (s *Server) routes(gatherer prometheus.Gatherer) map[string]http.HandlerFunc {
	routes := map[string]http.HandlerFunc{
		"GET /{$}":     s.serveIndex,
		"GET /healthz": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") },
		"GET /readyz":  s.serveReadiness,
		metricsPattern: promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{}).ServeHTTP,

		devtools.BrowserPath("{key}"):  s.serveHeldLease,
		devtools.BrowserPath("{key}/"): s.serveHeldLease,

		cdpPath:       s.serveOwnLease,
		cdpPath + "/": s.serveOwnLease,
		"/json":       s.serveOwnLease,
		"/json/":      s.serveOwnLease,
	}
	for _, api := range s.apis {
		maps.Copy(routes, api.Routes)
	}
	return routes
}

func (s *Server) newHTTP(routes map[string]http.HandlerFunc) *http.Server {
	mux := http.NewServeMux()
	for pattern, serve := range routes {
		if _, ruled := rules[pattern]; !ruled {
			s.log.Error("a route has no rule, and is refused to all", "route", pattern)
		}
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.requests.RLock()
			defer s.requests.RUnlock()
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Referrer-Policy", "no-referrer") // URLs hold tokens and secrets
			if err := s.admitRequest(w, r, serve); err != nil {
				rules[pattern].refuse(w, err)
			}
		})
	}
	// A page that points its own name here gains nothing where it would need a token, and there the broker has names
	// that it cannot know, such as those of a balancer.
	guard := devtools.Guard{AnyHost: s.gate.tokens != nil}
	if s.urls.advertised != nil {
		guard.Public = s.urls.advertised.Host
	}
	return &http.Server{
		Handler:           guard.Before(mux),
		BaseContext:       func(net.Listener) context.Context { return s.life },
		ConnContext:       withConn,
		ReadHeaderTimeout: handshakeTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
}

// admitRequest takes a request through the gate, and then to serve or to another replica.
func (s *Server) admitRequest(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) error {
	v := newVisit(r.Header.Get)
	v.token, v.tls, v.from, v.authority = cmp.Or(v.token, r.URL.Query().Get(tokenKey)), r.TLS, r.RemoteAddr, r.Host
	v.conn = r.Context().Value(connKey{}).(*portConn)
	ctx, leave, err := s.gate.admit(r.Context(), r.Pattern, v)
	if err != nil {
		return err
	}
	defer leave()
	r = r.WithContext(ctx)
	id, _, _ := strings.Cut(r.PathValue(rules[r.Pattern].lease), ".") // a secret may follow
	switch member, err := s.router.home(ctx, id); {
	case err != nil:
		return err
	case member != nil:
		s.router.metrics.Forwarded.WithLabelValues(metrics.ForwardedLease).Inc()
		s.router.relayHTTP(w, r, *member, member)
	default:
		serve(w, r)
	}
	return nil
}

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := s.Readiness(); err != nil {
		RefuseHTTP(w, err)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// serveIndex also corrects a client that was given ws://HOST:PORT without a path.
func (s *Server) serveIndex(w http.ResponseWriter, r *http.Request) {
	for _, api := range s.apis {
		if api.Home != nil && r.Header.Get("Upgrade") == "" {
			api.Home(w, r)
			return
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintf(w, "Browser Broker\n\nGive a CDP client %s for a lease of its own.\nThis port also has /wd/hub "+
		"for Selenium, /playwright for connect(), /healthz, /readyz and /metrics.\n", s.urls.socketBase(r).JoinPath(cdpPath))
}
