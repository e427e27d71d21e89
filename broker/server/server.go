// Package server is the broker's face: the gRPC services and the HTTP port. It converts and calls, and holds the one
// table of who may call what, the forwarding to other replicas, and the one mapping of errors to status codes.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/internal/peer"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	"github.com/browserbroker/browserbroker/broker/auth"
	"github.com/browserbroker/browserbroker/broker/evidence"
	"github.com/browserbroker/browserbroker/broker/fleet"
	"github.com/browserbroker/browserbroker/broker/inspect"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/profiles"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/link"
	"github.com/browserbroker/browserbroker/metrics"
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
	Disks        map[string]string // the folders that the broker writes to, by what they are for
	DrainTimeout time.Duration
	Metrics      *metrics.Metrics
	Gatherer     prometheus.Gatherer
	Log          *slog.Logger

	Tokens        *auth.Tokens       // nil serves only this process's user and root
	Key           string             // without tokens, it stands for that user where the system does not tell who has connected
	Certificates  *auth.Certificates // nil means clear text
	PublicMetrics bool
	Fleet         *fleet.Fleet // nil for a broker on its own

	Tunnel Companion[pb.TunnelRequest, pb.TunnelResponse]
	Files  Companion[pb.FilesRequest, pb.FilesResponse]

	Profiles *profiles.Store

	Evidence  *evidence.Store
	Inspected *inspect.Leases

	userOf func(net.Conn) peer.User // for tests, whose connections have none

	// Services and Routes are those of features. Their handlers learn the caller from auth.From.
	Services []Service
	Routes   []Route
}

// Server serves the broker's two ports.
type Server struct {
	leases   *sessions.Manager
	events   *sessions.Events
	browsers Browsers
	fleet    *fleet.Fleet
	tunnel   Companion[pb.TunnelRequest, pb.TunnelResponse]
	files    Companion[pb.FilesRequest, pb.FilesResponse]
	services []Service
	metrics  *metrics.Metrics
	log      *slog.Logger
	started  time.Time
	disks    map[string]string

	evidence  *evidence.Store
	inspected *inspect.Leases

	tokens        *auth.Tokens
	key           string
	certificates  *auth.Certificates
	publicMetrics bool

	grpcAddr, httpAddr net.Addr
	advertised         *url.URL

	http   *http.Server
	health *health.Server
	hub    link.Hub
	relays relays

	drainTimeout time.Duration
	drainOutcome atomic.Pointer[pb.DrainProgress]

	life, overdue context.Context // they end when Stop begins, and when it waits no longer
	stop, cut     context.CancelFunc
	requests      sync.RWMutex // read-locked by each HTTP request, since http.Server does not wait for WebSockets
	workers       sync.WaitGroup
	failed        chan error
}

// Start serves on the listeners until Stop, which closes them.
func Start(config Config) *Server {
	s := &Server{
		leases: config.Leases, events: config.Events, browsers: config.Browsers, fleet: config.Fleet,
		tunnel: config.Tunnel, files: config.Files, services: config.Services,
		metrics: config.Metrics, log: config.Log, started: time.Now(),
		tokens: config.Tokens, key: config.Key, disks: config.Disks, certificates: config.Certificates, publicMetrics: config.PublicMetrics,
		grpcAddr: config.GRPC.Addr(), httpAddr: config.HTTP.Addr(), advertised: config.AdvertiseURL,
		health: health.NewServer(), relays: relays{metrics: config.Metrics}, drainTimeout: config.DrainTimeout,
		failed: make(chan error, 1),

		evidence: config.Evidence, inspected: cmp.Or(config.Inspected, inspect.New(nil)),
	}
	s.life, s.stop = context.WithCancel(context.Background())
	s.overdue, s.cut = context.WithCancel(context.Background())
	s.services = append(s.services, Service{&pb.ProfileService_ServiceDesc, profileService{store: config.Profiles}})
	s.services = append(s.services,
		Service{&pb.EvidenceService_ServiceDesc, evidenceService{Server: s}}, Service{&pb.InspectService_ServiceDesc, inspectService{Server: s}})
	config.Routes = append(s.webRoutes(), config.Routes...)
	s.http = s.newHTTP(append(s.routes(config.Gatherer), config.Routes...))
	config.GRPC = s.newPort(config.GRPC, config)
	config.HTTP = s.newPort(config.HTTP, config)
	if s.secures(s.httpAddr) {
		config.HTTP = tls.NewListener(config.HTTP, s.certificates.Server("http/1.1")) // WebSockets need that version
	}

	changed := s.publishHealth()
	s.workers.Go(func() { s.followHealth(s.life, changed) })
	s.workers.Go(func() { s.serveGRPC(config.GRPC) })
	s.workers.Go(func() { s.report("HTTP", s.http.Serve(config.HTTP)) })
	return s
}

// secures reports whether a listener speaks TLS. A Unix socket never does: its file's permissions guard it.
func (s *Server) secures(addr net.Addr) bool {
	return s.certificates != nil && addr.Network() != "unix"
}

func (s *Server) report(port string, err error) {
	if err == nil || s.life.Err() != nil || errors.Is(err, grpc.ErrServerStopped) {
		return
	}
	select {
	case s.failed <- fmt.Errorf("cannot serve %s any longer: %w", port, err):
	default:
	}
}

// Failed delivers the error of a listener that has broken.
func (s *Server) Failed() <-chan error { return s.failed }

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
