package server

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// gatherTimeout is how long an answer for the whole fleet waits for one replica.
const gatherTimeout = 3 * time.Second

type adminService struct {
	pb.UnimplementedAdminServiceServer
	*Server
}

func (s adminService) RevokeLease(ctx context.Context, r *pb.RevokeLeaseRequest) (*pb.RevokeLeaseResponse, error) {
	if r.GetId() == "" {
		return nil, refuse.Invalid.Errorf("the id of the lease to revoke is missing")
	}
	err := s.leases.Revoke(r.GetId(), r.GetMessage())
	if caller := auth.From(ctx); err == nil && caller.Name != "" {
		s.log.Info("an operator revoked a lease", "lease", r.GetId(), "tenant", caller.Tenant, "token", caller.Name)
	}
	return &pb.RevokeLeaseResponse{}, err
}

// AskPeers asks the other replicas at once, in the caller's name, and says which did not answer.
func AskPeers[T any](ctx context.Context, s *Server, ask Ask[T]) (answers []T, missing []*pb.MissingReplica) {
	if !s.router.mayForward(ctx) {
		return nil, nil
	}
	return askEach(ctx, s.router.fleet.Members(), ask)
}

func askEach[T any](ctx context.Context, members []fleet.Member, ask Ask[T]) (got []T, missing []*pb.MissingReplica) {
	asking, cancel := context.WithTimeout(Onward(ctx), gatherTimeout)
	defer cancel()
	all, errs := make([]T, len(members)), make([]error, len(members))
	var askers sync.WaitGroup
	for i, member := range members {
		errs[i] = member.Err
		if errs[i] == nil {
			askers.Go(func() { all[i], errs[i] = ask(asking, member.Conn) })
		}
	}
	askers.Wait()
	for i, member := range members {
		if errs[i] == nil {
			got = append(got, all[i])
		} else {
			missing = append(missing, missingReplica(member, errs[i]))
		}
	}
	return got, missing
}

func missingReplica(member fleet.Member, err error) *pb.MissingReplica {
	cause := ValidText(status.Convert(err).Message())
	return &pb.MissingReplica{Name: member.ID.Name(), Address: member.Address.String(), Error: cause}
}
