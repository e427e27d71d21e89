package server

import (
	"cmp"
	"context"
	"net"
	"strings"
	"sync"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

type callInfo = grpc.UnaryServerInfo
type streamInfo = grpc.StreamServerInfo

func (s *Server) newGRPC() *grpc.Server {
	recovered := recovery.WithRecoveryHandler(contain.Recovered)
	options := []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(s.admitCall, recovery.UnaryServerInterceptor(recovered), s.router.routeCall),
		grpc.ChainStreamInterceptor(s.admitStream, recovery.StreamServerInterceptor(recovered), s.router.routeStream),
		grpc.StaticStreamWindowSize(link.StreamWindow),
		grpc.StaticConnWindowSize(link.ConnectionWindow),
		// Pings find the dead among waiting workers, who have no TTL yet.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second / 2, PermitWithoutStream: true}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.WaitForHandlers(true),
	}
	transport := insecure.NewCredentials()
	if s.urls.secures(s.urls.grpc) {
		transport = credentials.NewTLS(s.gate.certificates.Server("h2"))
	}
	server := grpc.NewServer(append(options, grpc.Creds(connCredentials{transport}))...)
	pb.RegisterLeaseServiceServer(server, leaseService{Server: s})
	pb.RegisterAdminServiceServer(server, adminService{Server: s})
	pb.RegisterFleetServiceServer(server, fleetService{Server: s})
	for _, api := range s.apis {
		if api.Service != nil {
			server.RegisterService(api.Service, api.Impl)
		}
	}
	grpc_health_v1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	return server
}

func grpcVisit(ctx context.Context) visit {
	header := func(name string) string { return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",") }
	v := newVisit(header)
	v.authority = cmp.Or(v.authority, header(":authority"))
	from, _ := peer.FromContext(ctx)
	known := from.AuthInfo.(connInfo)
	v.from, v.conn = from.Addr.String(), known.conn
	if info, ok := known.AuthInfo.(credentials.TLSInfo); ok {
		v.tls = &info.State
	}
	return v
}

func (s *Server) admitCall(ctx context.Context, request any, info *callInfo, handle grpc.UnaryHandler) (any, error) {
	admitted, leave, err := s.gate.admit(ctx, info.FullMethod, grpcVisit(ctx))
	if err != nil {
		return nil, grpcError(ctx, err)
	}
	defer leave()
	response, err := handle(admitted, request)
	return response, grpcError(ctx, err)
}

func (s *Server) admitStream(service any, stream grpc.ServerStream, info *streamInfo, handle grpc.StreamHandler) error {
	ctx := stream.Context()
	admitted, leave, err := s.gate.admit(ctx, info.FullMethod, grpcVisit(ctx))
	if err != nil {
		return grpcError(ctx, err)
	}
	defer leave()

	// Only returning from here interrupts a handler that waits in Recv or Send, so it gets a goroutine of its own.
	handled := make(chan error, 1)
	s.workers.Go(func() {
		handled <- handle(service, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: admitted})
	})
	select {
	case err = <-handled:
	case <-admitted.Done():
		err = admitted.Err()
	}
	if visitOf(admitted).withdrawn() {
		err = errWithdrawn
	}
	return grpcError(ctx, err)
}

type leaseService struct {
	pb.UnimplementedLeaseServiceServer
	*Server
}

// shedInterval is how often a draining broker asks its gRPC clients to connect afresh.
const shedInterval = 5 * time.Second

// serveGRPC serves until the broker stops. A client keeps its connection whatever the balancer would choose now, and
// would bring a draining replica new work for good. gRPC sends GOAWAY only when a server stops, so during a drain each
// server is soon followed by another on the same listener, and keeps only the streams that it has.
func (s *Server) serveGRPC(listener net.Listener) {
	defer listener.Close()
	arrivals := make(chan arrival)
	s.workers.Go(func() { accept(s.life, listener, arrivals) })

	for replace := s.leases.Draining(); s.life.Err() == nil; {
		server := s.newGRPC()
		open, shut := context.WithCancel(context.Background())
		s.workers.Go(func() { s.report("gRPC", server.Serve(sharedListener{listener.Addr(), arrivals, open.Done(), shut})) })
		if replace != nil {
			wait.On(s.life, replace)
		} else {
			wait.For(s.life, shedInterval)
		}
		replace = nil
		s.workers.Go(func() {
			var stopping sync.WaitGroup
			defer stopping.Wait()
			stopped := make(chan struct{})
			stopping.Go(func() { wait.On(s.overdue, stopped); server.Stop() })
			server.GracefulStop()
			close(stopped)
		})
	}
}

type arrival struct {
	conn net.Conn
	err  error
}

// accept passes errors on too: the server knows which are worth another try.
func accept(ctx context.Context, listener net.Listener, arrivals chan<- arrival) {
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil && ctx.Err() != nil {
			return
		}
		if !wait.Send(ctx, arrivals, arrival{conn, err}) && conn != nil {
			_ = conn.Close()
		}
	}
}

// sharedListener is one server's use of the listener.
type sharedListener struct {
	addr     net.Addr
	arrivals <-chan arrival
	closed   <-chan struct{}
	shut     func()
}

func (l sharedListener) Addr() net.Addr { return l.addr }
func (l sharedListener) Close() error   { l.shut(); return nil }

func (l sharedListener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}
