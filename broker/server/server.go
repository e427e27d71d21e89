// Package server is the broker's face: the gRPC services and the HTTP port. It converts and calls, and holds the one
// mapping of errors to status codes.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/profiles"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/link"
)

// handshakeTimeout is how long a new connection may take to say what it wants.
const handshakeTimeout = 20 * time.Second

// Browsers is what the server reports about the browsers.
type Browsers interface {
	// Ready reports whether one is connected.
	Ready() bool
	// Room's channel is closed when Ready may have changed.
	Room() (ok bool, changed <-chan struct{})
	Status() []lease.BrowserStatus
}

// Config is what a Server serves, and where.
type Config struct {
	GRPC, HTTP net.Listener
	// AdvertiseURL is the ws:// or wss:// URL by which workers reach HTTP. Nil means its own address.
	AdvertiseURL *url.URL
	Leases       *sessions.Manager
	Browsers     Browsers
	Metrics      prometheus.Gatherer
	Log          *slog.Logger

	Tunnel Companion[pb.TunnelRequest, pb.TunnelResponse]
	Files  Companion[pb.FilesRequest, pb.FilesResponse]

	Profiles *profiles.Store
}

// Server serves the broker's two ports.
type Server struct {
	leases   *sessions.Manager
	browsers Browsers
	tunnel   Companion[pb.TunnelRequest, pb.TunnelResponse]
	files    Companion[pb.FilesRequest, pb.FilesResponse]
	log      *slog.Logger
	started  time.Time
	base     *url.URL // of the HTTP port as workers reach it; nil if they cannot by URL

	grpc   *grpc.Server
	http   *http.Server
	health *health.Server
	hub    link.Hub

	cancel   context.CancelFunc // ends HTTP requests and followHealth
	requests sync.RWMutex       // read-locked by each HTTP request, since http.Server does not wait for WebSockets
	workers  sync.WaitGroup
	failed   chan error
}

// Start serves on the listeners until Stop, which closes them.
func Start(config Config) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		leases: config.Leases, browsers: config.Browsers, log: config.Log, started: time.Now(),
		tunnel: config.Tunnel, files: config.Files,
		base: config.AdvertiseURL, health: health.NewServer(), cancel: cancel, failed: make(chan error, 2),
	}
	if addr := config.HTTP.Addr(); s.base == nil && addr.Network() == "tcp" {
		s.base = &url.URL{Scheme: "ws", Host: addr.String()}
	}
	s.grpc, s.http = s.newGRPC(), s.newHTTP(ctx, config.Metrics)
	pb.RegisterProfileServiceServer(s.grpc, profileService{store: config.Profiles})

	changed := s.publishHealth()
	s.workers.Go(func() { s.followHealth(ctx, changed) })
	s.workers.Go(func() { s.report("gRPC", s.grpc.Serve(config.GRPC)) })
	s.workers.Go(func() { s.report("HTTP", s.http.Serve(config.HTTP)) })
	return s
}

func (s *Server) report(port string, err error) {
	if err != nil && !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, grpc.ErrServerStopped) {
		s.failed <- fmt.Errorf("cannot serve %s any longer: %w", port, err)
	}
}

// Failed delivers the error of a listener that has broken.
func (s *Server) Failed() <-chan error { return s.failed }

// Stop is for when the leases have ended. Workers have until ctx is done to read how. It can be called twice.
func (s *Server) Stop(ctx context.Context) {
	s.cancel()
	s.hub.Shutdown(ctx)

	defer context.AfterFunc(ctx, s.grpc.Stop)()
	s.grpc.GracefulStop()

	_ = s.http.Close() // its error is the listener's, which may be closed already
	s.requests.Lock()
	defer s.requests.Unlock()
	s.workers.Wait()
}
