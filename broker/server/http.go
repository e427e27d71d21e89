package server

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/browserbroker/browserbroker/devtools"
)

// route is one pattern of the HTTP port.
type route struct {
	pattern string
	serve   http.HandlerFunc
}

func (s *Server) routes(metrics prometheus.Gatherer) []route {
	return []route{
		{"GET /{$}", s.serveIndex},
		{"GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }},
		{"GET /readyz", s.serveReadiness},
		{"GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}).ServeHTTP},
		{devtools.BrowserPath(""), s.serveHeldLease},
		{cdpPath, s.serveOwnLease},
		{cdpPath + "/", s.serveOwnLease},
		{"/json", s.serveOwnLease},
		{"/json/", s.serveOwnLease},
	}
}

func (s *Server) newHTTP(ctx context.Context, metrics prometheus.Gatherer) *http.Server {
	mux := http.NewServeMux()
	for _, route := range s.routes(metrics) {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			s.requests.RLock()
			defer s.requests.RUnlock()
			w.Header().Set("X-Content-Type-Options", "nosniff")
			route.serve(w, r.WithContext(admit(r.Context())))
		})
	}
	var hosts []string
	if s.base != nil {
		hosts = append(hosts, s.base.Hostname())
	}
	return &http.Server{
		Handler:           devtools.Guard(mux, hosts...),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: handshakeTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    128 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
}

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := s.readiness(); err != nil {
		refuseHTTP(w, err)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// serveIndex also corrects a client that was given ws://HOST:PORT without a path.
func (s *Server) serveIndex(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintf(w, "Browser Broker\n\nGive a CDP client %s for a lease of its own.\n"+
		"This port also has /healthz, /readyz and /metrics.\n", s.socketURL(r, cdpPath))
}
