// Package server is the broker's face: the gRPC services and the HTTP port. It converts and calls, and holds the one
// table of who may call what, and the forwarding to other replicas.
package server

import (
	"context"
	"crypto/tls"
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
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/sys/peer"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/link"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// handshakeTimeout is how long a new connection may take to say what it wants.
	handshakeTimeout = 20 * time.Second
	maxHeaderBytes   = 128 << 10
)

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
	GRPC, HTTP     net.Listener
	MaxConnections int // to each; 0 sets no limit
	// AdvertiseURL is the ws:// or wss:// URL by which workers reach HTTP. Nil means its own address.
	AdvertiseURL *url.URL
	Leases       *sessions.Manager
	Events       *sessions.Events // those of Leases; a feature can subscribe before that is set
	Browsers     Browsers
	Builds       []builds.Build    // those that it can launch
	Disks        map[string]string // the folders that the broker writes to, by what they are for
	DrainTimeout time.Duration
	Metrics      *metrics.Metrics
	Gatherer     prometheus.Gatherer
	Log          *slog.Logger

	Tokens        *auth.Tokens       // nil serves only this process's user and root
	Key           string             // stands for that user where the system does not tell who has connected
	Certificates  *auth.Certificates // nil means clear text
	PublicMetrics bool
	Fleet         *fleet.Fleet // nil for a broker on its own

	Tunnel  Companion[pb.TunnelRequest, pb.TunnelResponse]
	Files   Companion[pb.FilesRequest, pb.FilesResponse]
	Drivers Drivers // may be nil if no lease asks for one

	// APIs are those of features.
	APIs []func(*Server) API

	userOf func(net.Conn) peer.User // for tests, whose connections have none
}

// Server serves the broker's two ports.
type Server struct {
	*lifetime
	gate   *gate
	urls   *urls
	router *router
	drain  *drain

	leases   *sessions.Manager
	events   *sessions.Events
	browsers Browsers
	builds   []builds.Build
	tunnel   Companion[pb.TunnelRequest, pb.TunnelResponse]
	files    Companion[pb.FilesRequest, pb.FilesResponse]
	drivers  Drivers
	apis     []API
	disks    map[string]string
	folder   string // the data folder's id, in a fleet
	log      *slog.Logger

	http   *http.Server
	health *health.Server
	hub    link.Hub
}

// lifetime is when a server's goroutines must end, and who waits for them.
type lifetime struct {
	started       time.Time
	life, overdue context.Context // they end when Stop begins, and when it waits no longer
	stop, cut     context.CancelFunc
	requests      sync.RWMutex // read-locked by each HTTP request, since http.Server does not wait for WebSockets
	workers       sync.WaitGroup
	failed        chan error
}

// Start serves on the listeners until Stop, which closes them.
func Start(c Config) *Server {
	running := &lifetime{started: time.Now(), failed: make(chan error, 1)}
	running.life, running.stop = context.WithCancel(context.Background())
	running.overdue, running.cut = context.WithCancel(context.Background())
	s := &Server{
		lifetime: running,
		gate:     &gate{c.Tokens, c.Key, c.Certificates, c.PublicMetrics, c.Metrics, c.Log},
		urls:     &urls{c.GRPC.Addr(), c.HTTP.Addr(), c.AdvertiseURL, c.Certificates != nil},
		router:   &router{lifetime: running, fleet: c.Fleet, leases: c.Leases, metrics: c.Metrics, log: c.Log},

		leases: c.Leases, events: c.Events, browsers: c.Browsers, tunnel: c.Tunnel, files: c.Files, disks: c.Disks,
		log: c.Log, builds: c.Builds, drivers: c.Drivers, health: health.NewServer(),
	}
	if dataDir := c.Disks["data"]; c.Fleet != nil && dataDir != "" {
		s.folder = folderID(dataDir)
	}
	s.router.relays.all = c.Metrics.Relayed
	s.drain = &drain{timeout: c.DrainTimeout, leases: c.Leases, relays: &s.router.relays}
	for _, build := range c.APIs {
		s.apis = append(s.apis, build(s))
	}
	s.http = s.newHTTP(s.routes(c.Gatherer))

	grpcPort := newPort(s.life, c.GRPC, c)
	httpPort := newPort(s.life, c.HTTP, c)
	if s.urls.secures(s.urls.http) {
		httpPort = tls.NewListener(httpPort, c.Certificates.Server("http/1.1")) // WebSockets need that version
	}
	changed := s.publishHealth()
	s.workers.Go(func() { s.followHealth(s.life, changed) })
	s.workers.Go(func() { s.serveGRPC(grpcPort) })
	s.workers.Go(func() { s.report("HTTP", s.http.Serve(httpPort)) })
	return s
}

func (s *lifetime) report(port string, err error) {
	if err == nil || s.life.Err() != nil || errors.Is(err, grpc.ErrServerStopped) {
		return
	}
	wait.Offer(s.failed, fmt.Errorf("cannot serve %s any longer: %w", port, err))
}

// Failed delivers the error of a listener that has broken.
func (s *lifetime) Failed() <-chan error { return s.failed }

// Stop is for when the leases have ended. Workers have until ctx is done to read how. It can be called twice.
func (s *Server) Stop(ctx context.Context) {
	s.hub.Shutdown(ctx) // first, since a worker may need a new stream to read its connection's end
	s.stop()
	defer s.cut()
	defer context.AfterFunc(ctx, s.cut)()

	_ = s.http.Close() // its error is the listener's, which may be closed already
	s.requests.Lock()
	defer s.requests.Unlock()
	s.workers.Wait()
}

// Readiness says why the broker takes no new leases, or is nil. A full broker is ready: it queues.
func (s *Server) Readiness() error {
	switch {
	case s.leases.Status().Draining:
		return refuse.Draining.Errorf("the broker is stopping")
	case !s.browsers.Ready():
		return refuse.NoBrowser.Errorf("no browser is connected and answering")
	}
	return nil
}

// publishHealth sets gRPC's health from readiness, and returns a channel that is closed when that may have changed.
// AdminService is always serving: operators need it most when the broker is not ready.
func (s *Server) publishHealth() (changed <-chan struct{}) {
	_, changed = s.browsers.Room()
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if s.Readiness() == nil {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(pb.LeaseService_ServiceDesc.ServiceName, status)
	s.health.SetServingStatus(pb.AdminService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	return changed
}

func (s *Server) followHealth(ctx context.Context, changed <-chan struct{}) {
	for {
		select {
		case <-changed:
			changed = s.publishHealth()
		case <-s.leases.Draining():
			s.publishHealth()
			return
		case <-ctx.Done():
			return
		}
	}
}
