package evidence

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/browserbroker/browserbroker/broker/server"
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
	return service{store: s, host: host}
}

// service asks other replicas only where they do not share the folder. Evidence outlives the replica that its id names.
type service struct {
	pb.UnimplementedEvidenceServiceServer
	store *Store
	host  *server.Server
}

func (s service) ListEvidence(ctx context.Context, request *pb.ListEvidenceRequest) (*pb.ListEvidenceResponse, error) {
	size, sizeErr := server.PageSize(request.GetPageSize(), evidencePageSize, evidencePageSize)
	query, queryErr := server.ParseQuery(request.GetQuery())
	if err := cmp.Or(sizeErr, queryErr); err != nil {
		return nil, err
	}
	type list = server.Page[*pb.Evidence]
	filter := Filter{JobID: request.GetJobId(), Query: query}
	found, next := s.store.List(auth.From(ctx).Sees, filter, request.GetPageToken(), size)
	own := list{More: next != ""}
	for _, m := range found {
		own.Items = append(own.Items, m.Proto())
	}
	others, missing := server.AskOtherFolders(ctx, s.host, func(ctx context.Context, peer server.Peer) (list, error) {
		page, err := pb.NewEvidenceServiceClient(peer).ListEvidence(ctx, request)
		return list{Items: page.GetEvidence(), More: page.GetNextPageToken() != ""}, err
	})
	order := func(e *pb.Evidence) string { return orderOf(e.GetStoreTime().AsTime(), e.GetId()) }
	newestFirst := func(a, b *pb.Evidence) int { return cmp.Compare(order(b), order(a)) }
	page := server.MergePages(append(others, own), size, newestFirst)
	next = page.NextToken(order)
	return &pb.ListEvidenceResponse{Evidence: page.Items, NextPageToken: next, MissingReplicas: missing}, nil
}

type peerService = pb.EvidenceServiceClient

func orElsewhere[Request, Response any](
	ctx context.Context, s service, answer Response, err error,
	call func(peerService, context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (Response, error) {
	ask := func(ctx context.Context, peer server.Peer) (Response, error) {
		return call(pb.NewEvidenceServiceClient(peer), ctx, request)
	}
	return server.OrInOtherFolder(ctx, s.host, answer, err, refuse.NoEvidence, ask)
}

// settled waits for the evidence of a lease that has just ended, and refuses one that runs.
func (s service) settled(ctx context.Context, id string) (Sees, error) {
	sees := auth.From(ctx).Sees
	if l := s.host.Leases().Get(id); l != nil && sees(l.Tenant()) {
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
	return orElsewhere(ctx, s, &pb.GetEvidenceResponse{Evidence: m.Proto()}, err, peerService.GetEvidence, request)
}

type fileStream = pb.EvidenceService_ReadEvidenceFileServer

func (s service) ReadEvidenceFile(request *pb.ReadEvidenceFileRequest, stream fileStream) error {
	file, err := s.store.Open(auth.From(stream.Context()).Sees, request.GetId(), request.GetName())
	if err != nil {
		return s.relayFile(request, stream, err)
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

// relayFile sends a file from another replica's folder, or else returns why this one has none.
func (s service) relayFile(request *pb.ReadEvidenceFileRequest, stream fileStream, cause error) error {
	ctx := stream.Context()
	owner, err := server.OrInOtherFolder(ctx, s.host, nil, cause, refuse.NoEvidence,
		func(ctx context.Context, conn grpc.ClientConnInterface) (pb.EvidenceServiceClient, error) {
			peer := pb.NewEvidenceServiceClient(conn)
			_, err := peer.GetEvidence(ctx, &pb.GetEvidenceRequest{Id: request.GetId()})
			return peer, err
		})
	if err != nil {
		return err
	}
	pieces, err := owner.ReadEvidenceFile(server.Onward(ctx), request)
	for err == nil {
		var piece *pb.ReadEvidenceFileResponse
		if piece, err = pieces.Recv(); err == nil {
			err = stream.Send(piece)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s service) DeleteEvidence(ctx context.Context, r *pb.DeleteEvidenceRequest) (*pb.DeleteEvidenceResponse, error) {
	sees, err := s.settled(ctx, r.GetId())
	if err != nil {
		return nil, err
	}
	err = s.store.Delete(sees, r.GetId())
	return orElsewhere(ctx, s, &pb.DeleteEvidenceResponse{}, err, peerService.DeleteEvidence, r)
}

func (s service) FinishEvidence(ctx context.Context, r *pb.FinishEvidenceRequest) (*pb.FinishEvidenceResponse, error) {
	sees, err := s.settled(ctx, r.GetId())
	if err != nil {
		return nil, err
	}
	m, err := s.store.Finish(sees, r.GetId(), r.GetExitCode())
	return orElsewhere(ctx, s, &pb.FinishEvidenceResponse{Evidence: m.Proto()}, err, peerService.FinishEvidence, r)
}
