package evidence

import (
	"context"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const evidencePageSize = 100

// API is EvidenceService.
func (s *Store) API(host *server.Server) server.API {
	return server.API{Service: &pb.EvidenceService_ServiceDesc, Impl: s.Service(host)}
}

// Service is API's implementation.
func (s *Store) Service(host *server.Server) pb.EvidenceServiceServer {
	return service{store: s, leases: host.Leases()}
}

// service needs no forwarding, since a fleet shares the folder and evidence outlives its replica.
type service struct {
	pb.UnimplementedEvidenceServiceServer
	store  *Store
	leases *sessions.Manager
}

func (s service) ListEvidence(ctx context.Context, request *pb.ListEvidenceRequest) (*pb.ListEvidenceResponse, error) {
	size, err := server.PageSize(request.GetPageSize(), evidencePageSize, evidencePageSize)
	if err != nil {
		return nil, err
	}
	query, err := server.ParseQuery(request.GetQuery())
	if err != nil {
		return nil, err
	}
	page, next := s.store.List(auth.From(ctx).Sees, Filter{JobID: request.GetJobId(), Query: query}, request.GetPageToken(), size)
	response := &pb.ListEvidenceResponse{NextPageToken: next}
	bytes := 0
	for i, m := range page {
		response.Evidence = append(response.Evidence, m.Proto())
		bytes += proto.Size(response.Evidence[i])
		if bytes > server.MaxPageBytes {
			response.NextPageToken = m.order
			break
		}
	}
	return response, nil
}

// settled waits for the evidence of a lease that has just ended, and refuses one that runs.
func (s service) settled(ctx context.Context, id string) (Sees, error) {
	sees := auth.From(ctx).Sees
	if l := s.leases.Get(id); l != nil && sees(l.Tenant()) {
		if l.End() == nil {
			return nil, refuse.NoEvidence.Errorf("the lease %s is still running, and evidence is stored at its end: "+
				"inspect it, or revoke it", id)
		}
		wait.On(ctx, l.Done())
	}
	return sees, ctx.Err()
}

func (s service) GetEvidence(ctx context.Context, request *pb.GetEvidenceRequest) (*pb.GetEvidenceResponse, error) {
	sees, err := s.settled(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	m, err := s.store.Get(sees, request.GetId())
	return &pb.GetEvidenceResponse{Evidence: m.Proto()}, err
}

func (s service) ReadEvidenceFile(request *pb.ReadEvidenceFileRequest, stream pb.EvidenceService_ReadEvidenceFileServer) error {
	file, err := s.store.Open(auth.From(stream.Context()).Sees, request.GetId(), request.GetName())
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		data, err := io.ReadAll(io.LimitReader(file, server.ChunkBytes))
		if err != nil || len(data) == 0 {
			return err
		}
		if err := stream.Send(&pb.ReadEvidenceFileResponse{Data: data}); err != nil {
			return err
		}
	}
}

func (s service) DeleteEvidence(ctx context.Context, request *pb.DeleteEvidenceRequest) (*pb.DeleteEvidenceResponse, error) {
	sees, err := s.settled(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	return &pb.DeleteEvidenceResponse{}, s.store.Delete(sees, request.GetId())
}

func (s service) FinishEvidence(ctx context.Context, request *pb.FinishEvidenceRequest) (*pb.FinishEvidenceResponse, error) {
	sees, err := s.settled(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	m, err := s.store.Finish(sees, request.GetId(), request.GetExitCode())
	return &pb.FinishEvidenceResponse{Evidence: m.Proto()}, err
}
