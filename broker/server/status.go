package server

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/sys/version"
)

func (s adminService) GetStatus(ctx context.Context, request *pb.GetStatusRequest) (*pb.GetStatusResponse, error) {
	status := s.ownStatus(auth.From(ctx))
	others, missing := AskPeers(ctx, s.Server, func(ctx context.Context, peer Peer) (*pb.GetStatusResponse, error) {
		return pb.NewAdminServiceClient(peer).GetStatus(ctx, &pb.GetStatusRequest{})
	})
	status.MissingReplicas, status.WebUrl = missing, s.PageURL(ctx, "")
	if request.GetDrivers() && s.drivers != nil {
		status.Drivers = s.drivers.Status()
	}
	if request.GetBuilds() {
		for _, build := range s.builds {
			status.Builds = append(status.Builds, &pb.Build{Name: build.Name, Shell: build.Shell, Version: build.Version()})
		}
	}
	for _, other := range others {
		addStatus(status, other)
	}
	slices.SortFunc(status.Replicas, func(a, b *pb.Replica) int { return cmp.Compare(a.GetName(), b.GetName()) })
	slices.SortStableFunc(status.Browsers, func(a, b *pb.Browser) int { return cmp.Compare(a.Replica, b.Replica) })
	return status, nil
}

func (s *Server) ownStatus(caller auth.Caller) *pb.GetStatusResponse {
	load := s.leases.Status()
	status := &pb.GetStatusResponse{
		Version:   version.String(),
		StartTime: timestamppb.New(s.started),
		Ready:     s.Readiness() == nil,
		Draining:  load.Draining,
		MaxLeases: int32(load.MaxLeases),
		Leases:    int32(load.Leases),
		IdleSlots: int32(load.IdleSlots),
		Queued:    int32(load.Queued),
	}
	status.Replicas = []*pb.Replica{{
		Name: s.router.replica(), Version: status.Version, StartTime: status.StartTime, Ready: status.Ready,
		MaxLeases: status.MaxLeases, Leases: status.Leases, Queued: status.Queued, Drain: s.drain.progress(),
		Disks: s.diskStatus(),
	}}
	for _, browser := range s.browsers.Status() {
		if !caller.AllTenants { // these may hold paths and addresses of the operator's
			browser.Endpoint, browser.Confinement = "", ""
			if browser.Error != "" {
				browser.Error = "an operator of the broker can see why"
			}
		}
		described := browserToProto(browser)
		described.Replica = s.router.replica()
		status.Browsers = append(status.Browsers, described)
	}
	for _, holder := range s.leases.SlotHolders() {
		if caller.Sees(holder.Tenant) {
			status.SlotHolders = append(status.SlotHolders, &pb.SlotHolder{
				JobId: holder.JobID, Name: holder.Name, Tenant: holder.Tenant, Slots: int32(holder.Slots), Idle: int32(holder.Idle),
			})
		}
	}
	if s.gate.tokens == nil {
		return status
	}
	status.Caller = &pb.Caller{Tenant: caller.Tenant, Token: caller.Name, Role: string(caller.Role)}
	status.Caller.AllTenants = caller.AllTenants
	for _, t := range s.leases.Tenants() {
		if caller.Sees(t.Name) {
			status.Tenants = append(status.Tenants,
				&pb.Tenant{Name: t.Name, Quota: int32(t.Quota), Leases: int32(t.Leases), Queued: int32(t.Queued)})
		}
	}
	return status
}

func (s *Server) diskStatus() (disks []*pb.Disk) {
	for _, name := range slices.Sorted(maps.Keys(s.disks)) {
		if available, known := hostinfo.DiskAvailable(s.disks[name]); known {
			disks = append(disks, &pb.Disk{Folder: name, AvailableBytes: available, Full: available < hostinfo.DiskFloor})
		}
	}
	return disks
}

func addStatus(sum, other *pb.GetStatusResponse) {
	sum.Ready, sum.Draining = sum.Ready || other.GetReady(), sum.Draining && other.GetDraining()
	sum.MaxLeases += other.GetMaxLeases()
	sum.Leases += other.GetLeases()
	sum.IdleSlots += other.GetIdleSlots()
	sum.Queued += other.GetQueued()
	sum.Replicas = append(sum.Replicas, other.GetReplicas()...)
	sum.SlotHolders = append(sum.SlotHolders, other.GetSlotHolders()...)
	sum.Browsers = append(sum.Browsers, other.GetBrowsers()...)
	for _, t := range other.GetTenants() {
		i, found := slices.BinarySearchFunc(sum.Tenants, t, func(a, b *pb.Tenant) int { return cmp.Compare(a.Name, b.Name) })
		if !found {
			sum.Tenants = slices.Insert(sum.Tenants, i, t)
			continue
		}
		sum.Tenants[i].Leases += t.GetLeases()
		sum.Tenants[i].Queued += t.GetQueued()
	}
}

type fleetService struct {
	pb.UnimplementedFleetServiceServer
	*Server
}

func (s fleetService) DescribeReplica(
	context.Context, *pb.DescribeReplicaRequest,
) (*pb.DescribeReplicaResponse, error) {
	response := &pb.DescribeReplicaResponse{}
	if addr, ok := s.urls.http.(*net.TCPAddr); ok && s.router.fleet != nil {
		load := s.leases.Status()
		room, _ := s.browsers.Room()
		response.Id, response.HttpPort, response.Ready = string(s.router.fleet.ID()), int32(addr.Port), s.Readiness() == nil
		response.DataFolderId = s.folder
		response.Room = response.Ready && room && load.Leases+load.IdleSlots < load.MaxLeases
	}
	return response, nil
}
