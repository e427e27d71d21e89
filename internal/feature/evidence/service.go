package evidence

import (
	"cmp"
	"context"
	"io"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// evidencePageSize keeps a page with the longest labels under gRPC's 4 MiB.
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
	if request.GetPageSize() < 0 {
		return nil, refuse.Invalid.Errorf("page_size %d is negative", request.GetPageSize())
	}
	size := min(cmp.Or(int(request.GetPageSize()), evidencePageSize), evidencePageSize)
	page, next := s.store.List(auth.From(ctx).Sees, request.GetPageToken(), size)
	response := &pb.ListEvidenceResponse{NextPageToken: next}
	for _, m := range page {
		response.Evidence = append(response.Evidence, evidenceToProto(&m))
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
	return &pb.GetEvidenceResponse{Evidence: evidenceToProto(&m)}, err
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
	return &pb.FinishEvidenceResponse{Evidence: evidenceToProto(m)}, err
}

func evidenceToProto(m *Manifest) *pb.Evidence {
	if m == nil {
		return nil
	}
	out := &pb.Evidence{
		Id: m.ID, Tenant: server.ValidText(m.Tenant), Labels: m.Labels, StartTime: timestamppb.New(m.Started),
		EndTime: timestamppb.New(m.Ended), End: server.EndToProto(lease.End{Reason: m.Reason, Message: m.Message}),
		ExitCode: m.ExitCode, Notes: m.Notes,
	}
	for _, file := range m.Files {
		out.Files = append(out.Files, &pb.EvidenceFile{Name: file.Name, SizeBytes: file.Size})
	}
	return out
}
