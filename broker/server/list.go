package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	defaultPageSize = 500
	maxPageSize     = 1000
	// maxPageBytes keeps a page of leases with long labels under the 4 MiB that gRPC clients accept by default.
	maxPageBytes = 3 << 20
)

func (s adminService) ListLeases(ctx context.Context, request *pb.ListLeasesRequest) (*pb.ListLeasesResponse, error) {
	if request.GetPageSize() < 0 {
		return nil, refuse.Invalid.Errorf("page_size %d is negative", request.GetPageSize())
	}
	size := min(cmp.Or(int(request.GetPageSize()), defaultPageSize), maxPageSize)
	after, err := parsePageToken(request.GetPageToken())
	if err != nil {
		return nil, refuse.Invalid.Errorf("page_token is not the next_page_token of an earlier page")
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
		if full := i+1 == size || bytes > maxPageBytes; unfinished[l] || full && i+1 < len(leases) {
			response.Leases, response.NextPageToken = leases[:i+1], fmt.Sprint(cursorOf(l).Created.UnixNano(), ".", l.GetId())
			break
		}
	}
	return response, nil
}

func cursorOf(l *pb.Lease) sessions.Cursor {
	return sessions.Cursor{Created: l.GetCreateTime().AsTime(), ID: l.GetId()}
}

func parsePageToken(token string) (after sessions.Cursor, err error) {
	var nanoseconds int64
	if token != "" {
		_, err = fmt.Sscanf(token, "%d.%s", &nanoseconds, &after.ID)
	}
	after.Created = time.Unix(0, nanoseconds)
	return after, err
}
