package profiles

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/server"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// API is ProfileService.
func (s *Store) API(*server.Server) server.API {
	return server.API{Service: &pb.ProfileService_ServiceDesc, Impl: service{store: s}}
}

type service struct {
	pb.UnimplementedProfileServiceServer
	store *Store
}

func ownProfile(ctx context.Context, name string) ID {
	return ID{Tenant: auth.From(ctx).Tenant, Name: name}
}

func (s service) ListProfiles(ctx context.Context, _ *pb.ListProfilesRequest) (*pb.ListProfilesResponse, error) {
	list, err := s.store.List(auth.From(ctx).Tenant)
	return &pb.ListProfilesResponse{Profiles: list}, err
}

func (s service) ImportProfile(stream pb.ProfileService_ImportProfileServer) error {
	request, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	id := ownProfile(stream.Context(), request.GetName())
	if err := id.Check(); err != nil {
		return err
	}
	data := request.GetData()
	for err == nil && len(data) <= storagestate.MaxBytes { // Parse refuses more
		request, err = stream.Recv()
		data = append(data, request.GetData()...)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	state, notices, err := storagestate.Parse(data, time.Now())
	if err != nil {
		return refuse.Invalid.Errorf("%v", err)
	}
	info, err := s.store.Save(id, state)
	if err != nil {
		return err
	}
	return stream.SendAndClose(&pb.ImportProfileResponse{Profile: info, Notices: notices})
}

func (s service) ExportProfile(request *pb.ExportProfileRequest, stream pb.ProfileService_ExportProfileServer) error {
	state, err := s.store.Load(ownProfile(stream.Context(), request.GetName()))
	if err != nil {
		return err
	}
	var data []byte
	var notices []string
	switch request.GetFormat() {
	case pb.ProfileFormat_PROFILE_FORMAT_UNSPECIFIED, pb.ProfileFormat_PROFILE_FORMAT_STORAGE_STATE:
		data, notices, err = state.Playwright()
	case pb.ProfileFormat_PROFILE_FORMAT_CURL:
		data, notices = state.Curl(time.Now())
	default:
		err = refuse.Invalid.Errorf("this broker does not know the format %d", request.GetFormat())
	}
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(data, server.ChunkBytes) {
		if err := stream.Send(&pb.ExportProfileResponse{Data: chunk, Notices: notices}); err != nil {
			return err
		}
		notices = nil
	}
	return nil
}

func (s service) DeleteProfile(ctx context.Context, r *pb.DeleteProfileRequest) (*pb.DeleteProfileResponse, error) {
	return &pb.DeleteProfileResponse{}, s.store.Delete(ownProfile(ctx, r.GetName()))
}

func (s service) FinishProfileDraft(
	ctx context.Context, request *pb.FinishProfileDraftRequest,
) (*pb.FinishProfileDraftResponse, error) {
	id := ownProfile(ctx, request.GetName())
	id.Draft = request.GetDraft()
	found, err := s.store.Finish(id, request.GetKeep())
	return &pb.FinishProfileDraftResponse{Found: found}, err
}
