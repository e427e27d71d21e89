package server

import (
	"cmp"
	"context"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
)

const (
	defaultPageSize = 500
	maxPageSize     = 1000
)

func (s adminService) ListLeases(ctx context.Context, request *pb.ListLeasesRequest) (*pb.ListLeasesResponse, error) {
	size, sizeErr := PageSize(request.GetPageSize(), defaultPageSize, maxPageSize)
	after, tokenErr := ParsePageToken(request.GetPageToken())
	if err := cmp.Or(sizeErr, tokenErr); err != nil {
		return nil, err
	}

	var leases []*pb.Lease
	for _, info := range s.leases.List(auth.From(ctx).Sees, after, size+1) {
		leases = append(leases, s.leaseToProto(info))
	}
	others, missing := AskPeers(ctx, s.Server, func(ctx context.Context, peer Peer) (Page[*pb.Lease], error) {
		page, err := pb.NewAdminServiceClient(peer).ListLeases(ctx, request)
		return Page[*pb.Lease]{page.GetLeases(), page.GetNextPageToken() != ""}, err
	})
	oldestFirst := func(a, b *pb.Lease) int { return cursorOf(a).Compare(cursorOf(b)) }
	page := MergePages(append(others, Page[*pb.Lease]{Items: leases}), size, oldestFirst)
	next := page.NextToken(func(l *pb.Lease) string { return PageToken(cursorOf(l)) })
	return &pb.ListLeasesResponse{Leases: page.Items, NextPageToken: next, MissingReplicas: missing}, nil
}

func cursorOf(l *pb.Lease) sessions.Cursor {
	return sessions.Cursor{Created: l.GetCreateTime().AsTime(), ID: l.GetId()}
}
