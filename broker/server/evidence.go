package server

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/auth"
	"github.com/browserbroker/browserbroker/broker/evidence"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// evidencePageSize keeps a page with the longest labels under gRPC's 4 MiB.
const evidencePageSize = 100

var evidenceModes = map[pb.EvidenceMode]lease.EvidenceMode{
	pb.EvidenceMode_EVIDENCE_MODE_ON_FAILURE: lease.OnFailure, pb.EvidenceMode_EVIDENCE_MODE_ALWAYS: lease.Always,
}

func evidenceOptionsFromProto(o *pb.EvidenceOptions) lease.EvidenceOptions {
	mode, known := evidenceModes[o.GetMode()]
	if !known && o.GetMode() != pb.EvidenceMode_EVIDENCE_MODE_UNSPECIFIED {
		mode = lease.EvidenceMode(o.GetMode().String()) // to be refused
	}
	return lease.EvidenceOptions{Mode: mode, Bodies: o.GetBodies(), Video: o.GetVideo(), AwaitExitCode: o.GetAwaitExitCode()}
}

func evidenceOptionsToProto(o lease.EvidenceOptions) *pb.EvidenceOptions {
	for number, mode := range evidenceModes {
		if mode == o.Mode {
			return &pb.EvidenceOptions{Mode: number, Bodies: o.Bodies, Video: o.Video, AwaitExitCode: o.AwaitExitCode}
		}
	}
	return nil
}

func setEvidenceMode(request *sessions.Request, value string) error {
	if mode := lease.EvidenceMode(value); mode == lease.OnFailure || mode == lease.Always {
		request.Options.Evidence.Mode = mode
	} else if value != "off" {
		return errors.New("it must be off, on-failure or always")
	}
	return nil
}

// evidenceService needs no forwarding, since a fleet shares the folder and evidence outlives its replica.
type evidenceService struct {
	pb.UnimplementedEvidenceServiceServer
	*Server
}

func (s evidenceService) ListEvidence(ctx context.Context, request *pb.ListEvidenceRequest) (*pb.ListEvidenceResponse, error) {
	if request.GetPageSize() < 0 {
		return nil, lease.ErrInvalid.Errorf("page_size %d is negative", request.GetPageSize())
	}
	size := min(cmp.Or(int(request.GetPageSize()), evidencePageSize), evidencePageSize)
	page, next := s.evidence.List(auth.From(ctx).Sees, request.GetPageToken(), size)
	response := &pb.ListEvidenceResponse{NextPageToken: next}
	for _, m := range page {
		response.Evidence = append(response.Evidence, evidenceToProto(&m))
	}
	return response, nil
}

// settled waits for the evidence of a lease that has just ended, and refuses one that runs.
func (s evidenceService) settled(ctx context.Context, id string) (evidence.Sees, error) {
	sees := auth.From(ctx).Sees
	if l := s.leases.Get(id); l != nil && sees(l.Tenant()) {
		if l.End() == nil {
			return nil, evidence.ErrNotFound.Errorf("the lease %s is still running, and evidence is stored at its end: "+
				"inspect it, or revoke it", id)
		}
		waitFor(ctx, l.Done())
	}
	return sees, ctx.Err()
}

func (s evidenceService) GetEvidence(ctx context.Context, request *pb.GetEvidenceRequest) (*pb.GetEvidenceResponse, error) {
	sees, err := s.settled(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	m, err := s.evidence.Get(sees, request.GetId())
	return &pb.GetEvidenceResponse{Evidence: evidenceToProto(&m)}, err
}

func (s evidenceService) ReadEvidenceFile(request *pb.ReadEvidenceFileRequest, stream pb.EvidenceService_ReadEvidenceFileServer) error {
	file, err := s.evidence.Open(auth.From(stream.Context()).Sees, request.GetId(), request.GetName())
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		data, err := io.ReadAll(io.LimitReader(file, exportChunk))
		if err != nil || len(data) == 0 {
			return err
		}
		if err := stream.Send(&pb.ReadEvidenceFileResponse{Data: data}); err != nil {
			return err
		}
	}
}

func (s evidenceService) DeleteEvidence(ctx context.Context, request *pb.DeleteEvidenceRequest) (*pb.DeleteEvidenceResponse, error) {
	sees, err := s.settled(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	return &pb.DeleteEvidenceResponse{}, s.evidence.Delete(sees, request.GetId())
}

func (s evidenceService) FinishEvidence(ctx context.Context, request *pb.FinishEvidenceRequest) (*pb.FinishEvidenceResponse, error) {
	sees, err := s.settled(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	m, err := s.evidence.Finish(sees, request.GetId(), request.GetExitCode())
	return &pb.FinishEvidenceResponse{Evidence: evidenceToProto(m)}, err
}

func evidenceToProto(m *evidence.Manifest) *pb.Evidence {
	if m == nil {
		return nil
	}
	out := &pb.Evidence{
		Id: m.ID, Tenant: validText(m.Tenant), Labels: m.Labels, StartTime: timestamppb.New(m.Started),
		EndTime: timestamppb.New(m.Ended), End: endToProto(lease.End{Reason: m.Reason, Message: m.Message}),
		ExitCode: m.ExitCode, Notes: m.Notes,
	}
	for _, file := range m.Files {
		out.Files = append(out.Files, &pb.EvidenceFile{Name: file.Name, SizeBytes: file.Size})
	}
	return out
}
