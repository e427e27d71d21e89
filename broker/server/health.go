package server

import (
	"context"

	"google.golang.org/grpc/health/grpc_health_v1"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// readiness says why the broker takes no new leases, or is nil. A full broker is ready: it queues.
func (s *Server) readiness() error {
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
	if s.readiness() == nil {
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
