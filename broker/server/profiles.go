package server

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/auth"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/profiles"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/storagestate"
)

const exportChunk = 1 << 20

type profileService struct {
	pb.UnimplementedProfileServiceServer
	store *profiles.Store
}

func ownProfile(ctx context.Context, name string) profiles.ID {
	return profiles.ID{Tenant: auth.From(ctx).Tenant, Name: name}
}

func (s profileService) ListProfiles(ctx context.Context, _ *pb.ListProfilesRequest) (*pb.ListProfilesResponse, error) {
	list, err := s.store.List(auth.From(ctx).Tenant)
	response := &pb.ListProfilesResponse{}
	for _, info := range list {
		response.Profiles = append(response.Profiles, profileToProto(info))
	}
	return response, err
}

func (s profileService) ImportProfile(stream pb.ProfileService_ImportProfileServer) error {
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
		return lease.ErrInvalid.Errorf("%v", err)
	}
	info, err := s.store.Save(id, state)
	if err != nil {
		return err
	}
	return stream.SendAndClose(&pb.ImportProfileResponse{Profile: profileToProto(info), Notices: notices})
}

func (s profileService) ExportProfile(request *pb.ExportProfileRequest, stream pb.ProfileService_ExportProfileServer) error {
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
		err = lease.ErrInvalid.Errorf("this broker does not know the format %d", request.GetFormat())
	}
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(data, exportChunk) {
		if err := stream.Send(&pb.ExportProfileResponse{Data: chunk, Notices: notices}); err != nil {
			return err
		}
		notices = nil
	}
	return nil
}

func (s profileService) DeleteProfile(ctx context.Context, request *pb.DeleteProfileRequest) (*pb.DeleteProfileResponse, error) {
	return &pb.DeleteProfileResponse{}, s.store.Delete(ownProfile(ctx, request.GetName()))
}

func (s profileService) FinishProfileDraft(
	ctx context.Context, request *pb.FinishProfileDraftRequest,
) (*pb.FinishProfileDraftResponse, error) {
	id := ownProfile(ctx, request.GetName())
	id.Draft = request.GetDraft()
	found, err := s.store.Finish(id, request.GetKeep())
	return &pb.FinishProfileDraftResponse{Found: found}, err
}

func profileToProto(info profiles.Info) *pb.Profile {
	out := &pb.Profile{
		Name: info.Name, UpdateTime: timestamppb.New(info.Updated), SizeBytes: int32(info.Bytes),
		Cookies: int32(info.Cookies), Origins: int32(info.Origins),
	}
	if info.Err != nil {
		out.Error = validText(info.Err.Error())
	}
	return out
}
