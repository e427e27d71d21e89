package server

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
)

const (
	defaultPageSize = 500
	maxPageSize     = 1000
)

func (s adminService) ListLeases(ctx context.Context, request *pb.ListLeasesRequest) (*pb.ListLeasesResponse, error) {
	size, err := PageSize(request.GetPageSize(), defaultPageSize, maxPageSize)
	if err != nil {
		return nil, err
	}
	after, err := ParsePageToken(request.GetPageToken())
	if err != nil {
		return nil, err
	}

	var leases []*pb.Lease
	for _, info := range s.leases.List(auth.From(ctx).Sees, after, size+1) {
		leases = append(leases, s.leaseToProto(info))
	}
	pages, missing := Gather(ctx, s.Server, func(ctx context.Context, peer grpc.ClientConnInterface) (*pb.ListLeasesResponse, error) {
		return pb.NewAdminServiceClient(peer).ListLeases(ctx, request)
	})
	unfinished := map[*pb.Lease]bool{} // a replica has more after each of these
	for _, page := range pages {
		leases = append(leases, page.GetLeases()...)
		if page.GetNextPageToken() != "" {
			unfinished[leases[len(leases)-1]] = true
		}
	}
	slices.SortFunc(leases, func(a, b *pb.Lease) int { return cursorOf(a).Compare(cursorOf(b)) })

	response, bytes := &pb.ListLeasesResponse{Leases: leases, MissingReplicas: missing}, 0
	for i, l := range leases {
		bytes += proto.Size(l)
		if full := i+1 == size || bytes > MaxPageBytes; unfinished[l] || full && i+1 < len(leases) {
			response.Leases, response.NextPageToken = leases[:i+1], PageToken(cursorOf(l))
			break
		}
	}
	return response, nil
}

func cursorOf(l *pb.Lease) sessions.Cursor {
	return sessions.Cursor{Created: l.GetCreateTime().AsTime(), ID: l.GetId()}
}
