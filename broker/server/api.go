package server

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// ChunkBytes is how much of a file one message carries.
const ChunkBytes = 1 << 20

// API is what a feature adds to the two ports. Every field is optional. Each method and route needs a line in rules,
// and its handler learns the caller from auth.From.
type API struct {
	Service *grpc.ServiceDesc
	Impl    any
	Routes  map[string]http.HandlerFunc // by pattern
	// Home answers a person who opens the HTTP port in a browser.
	Home http.HandlerFunc
	// Describe adds to a lease in a list or an event.
	Describe func(*pb.Lease)
}

// Leases are this replica's.
func (s *Server) Leases() *sessions.Manager { return s.leases }

// Replica is this broker's name in its fleet, if it has one.
func (s *Server) Replica() string { return s.router.replica() }

// Drivers names those that this replica has.
func (s *Server) Drivers() []string {
	if s.drivers == nil {
		return nil
	}
	return s.drivers.Installed()
}

// SocketBase is the ws:// or wss:// URL of the HTTP port, by the way that r came.
func (s *Server) SocketBase(r *http.Request) *url.URL { return s.urls.socketBase(r) }

// AcquireFor waits for a lease that lasts until the handler ends it. It returns nil and no error if another replica has
// granted the lease and answered the request. body is the request's, which has been read.
func (s *Server) AcquireFor(
	w http.ResponseWriter, r *http.Request, body []byte, request sessions.Request,
) (*sessions.Lease, error) {
	request.Pinned = true
	passed := &requestOffer{router: s.router, request: r, body: body}
	grant, err := s.router.acquire(r.Context(), request, "", passed.offer)
	if err == nil && grant.Elsewhere {
		passed.relay(w)
	}
	return grant.Lease, err
}

// Stopping is closed when a handler that would go on for long must return.
func (s *Server) Stopping() <-chan struct{} { return s.life.Done() }

// Admin is AdminService, for a handler that has passed the gate.
func (s *Server) Admin() pb.AdminServiceServer { return adminService{Server: s} }

// PageURL leads to a view of the web page, by the same host as a cdp_url. It has the broker's key, if there is one.
func (s *Server) PageURL(ctx context.Context, view string) string {
	base := s.urls.forWorker(ctx)
	if base == nil {
		return ""
	}
	path := strings.TrimSuffix(base.Path, "/") + "/"
	page := &url.URL{Scheme: strings.Replace(base.Scheme, "ws", "http", 1), Host: base.Host, Path: path, Fragment: view}
	if s.gate.key != "" {
		page.RawQuery = "key=" + s.gate.key
	}
	return page.String()
}
