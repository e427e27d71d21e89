package server

import (
	"cmp"
	"context"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/version"
)

const (
	defaultPageSize = 500
	maxPageSize     = 1000
	// maxPageBytes keeps a page of leases with long labels under the 4 MiB that gRPC clients accept by default.
	maxPageBytes = 3 << 20
)

type adminService struct {
	pb.UnimplementedAdminServiceServer
	*Server
}

func (s adminService) GetStatus(context.Context, *pb.GetStatusRequest) (*pb.GetStatusResponse, error) {
	load := s.leases.Status()
	response := &pb.GetStatusResponse{
		Version:   version.String(),
		StartTime: timestamppb.New(s.started),
		Ready:     s.readiness() == nil,
		Draining:  load.Draining,
		MaxLeases: int32(load.MaxLeases),
		Leases:    int32(load.Leases),
		Queued:    int32(load.Queued),
	}
	for _, browser := range s.browsers.Status() {
		response.Browsers = append(response.Browsers, browserToProto(browser))
	}
	return response, nil
}

func (s adminService) ListLeases(ctx context.Context, request *pb.ListLeasesRequest) (*pb.ListLeasesResponse, error) {
	if request.GetPageSize() < 0 {
		return nil, lease.ErrInvalid.Errorf("page_size %d is negative", request.GetPageSize())
	}
	size := min(cmp.Or(int(request.GetPageSize()), defaultPageSize), maxPageSize)
	after, err := strconv.ParseUint(cmp.Or(request.GetPageToken(), "0"), 36, 64)
	if err != nil {
		return nil, lease.ErrInvalid.Errorf("page_token is not the next_page_token of an earlier page")
	}

	response, bytes := &pb.ListLeasesResponse{}, 0
	for i, info := range s.leases.List(callerOf(ctx).tenant, after, size+1) {
		if i == size || bytes > maxPageBytes {
			response.NextPageToken = strconv.FormatUint(after, 36)
			break
		}
		listed := leaseToProto(info)
		response.Leases = append(response.Leases, listed)
		after, bytes = info.Serial, bytes+proto.Size(listed)
	}
	return response, nil
}

func (s adminService) RevokeLease(ctx context.Context, request *pb.RevokeLeaseRequest) (*pb.RevokeLeaseResponse, error) {
	if request.GetId() == "" {
		return nil, lease.ErrInvalid.Errorf("the id of the lease to revoke is missing")
	}
	return &pb.RevokeLeaseResponse{}, s.leases.Revoke(callerOf(ctx).tenant, request.GetId(), request.GetMessage())
}
