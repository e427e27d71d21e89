package server

import (
	"context"
	"runtime/debug"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// Fixed windows let a large message flow at full speed from its first byte, and spare each round trip the pings with
// which gRPC would otherwise measure the link.
const (
	streamWindow     = 4 << 20
	connectionWindow = 16 << 20
)

func (s *Server) newGRPC() *grpc.Server {
	recovered := recovery.WithRecoveryHandler(s.panicked)
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(aroundCall, recovery.UnaryServerInterceptor(recovered)),
		grpc.ChainStreamInterceptor(aroundStream, recovery.StreamServerInterceptor(recovered)),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		// Pings find the dead among waiting workers, who have no TTL yet.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second / 2, PermitWithoutStream: true}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.WaitForHandlers(true),
	)
	pb.RegisterLeaseServiceServer(server, leaseService{Server: s})
	pb.RegisterAdminServiceServer(server, adminService{Server: s})
	grpc_health_v1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	return server
}

func (s *Server) panicked(cause any) error {
	s.log.Error("a call panicked", "panic", cause, "stack", string(debug.Stack()))
	return errInternal.Errorf("the broker failed; its log has the cause")
}

func aroundCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	response, err := handle(admit(ctx), request)
	return response, grpcError(ctx, err)
}

func aroundStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	admitted := &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: admit(stream.Context())}
	return grpcError(stream.Context(), handle(service, admitted))
}

type leaseService struct {
	pb.UnimplementedLeaseServiceServer
	*Server
}
