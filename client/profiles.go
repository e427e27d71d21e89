package client

import (
	"context"
	"errors"
	"io"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

const importChunk = 1 << 20

func (c *Client) profiles() v1.ProfileServiceClient { return v1.NewProfileServiceClient(c.conn) }

// Profiles lists the tenant's profiles by name, without their contents.
func (c *Client) Profiles(ctx context.Context) ([]*v1.Profile, error) {
	response, err := c.profiles().ListProfiles(ctx, &v1.ListProfilesRequest{})
	return response.GetProfiles(), err
}

// ImportProfile creates or replaces a profile from Playwright's storageState JSON. The response's notices say what
// was left out.
func (c *Client) ImportProfile(ctx context.Context, name string, state io.Reader) (*v1.ImportProfileResponse, error) {
	ctx, cancel := context.WithCancel(ctx) // so that a file that cannot be read to its end is not stored
	defer cancel()
	stream, err := c.profiles().ImportProfile(ctx)
	if err != nil {
		return nil, c.typed(err)
	}
	for more := true; more; name = "" {
		chunk, err := io.ReadAll(io.LimitReader(state, importChunk))
		if err != nil {
			return nil, err
		}
		// If Send fails, CloseAndRecv has the cause.
		more = stream.Send(&v1.ImportProfileRequest{Name: name, Data: chunk}) == nil && len(chunk) == importChunk
	}
	response, err := stream.CloseAndRecv()
	return response, c.typed(err)
}

// ExportProfile returns a profile as a file, and notices of what that format cannot hold.
func (c *Client) ExportProfile(
	ctx context.Context, name string, format v1.ProfileFormat,
) (data []byte, notices []string, err error) {
	stream, err := c.profiles().ExportProfile(ctx, &v1.ExportProfileRequest{Name: name, Format: format})
	for err == nil {
		var piece *v1.ExportProfileResponse
		if piece, err = stream.Recv(); errors.Is(err, io.EOF) {
			return data, notices, nil
		}
		data, notices = append(data, piece.GetData()...), append(notices, piece.GetNotices()...)
	}
	return nil, nil, c.typed(err)
}

// DeleteProfile removes a profile.
func (c *Client) DeleteProfile(ctx context.Context, name string) error {
	_, err := c.profiles().DeleteProfile(ctx, &v1.DeleteProfileRequest{Name: name})
	return err
}

// FinishProfileDraft makes what leases have saved with this LeaseOptions.ProfileDraft the profile, or drops it.
// It reports whether they had saved anything.
func (c *Client) FinishProfileDraft(ctx context.Context, name, draft string, keep bool) (found bool, err error) {
	request := &v1.FinishProfileDraftRequest{Name: name, Draft: draft, Keep: keep}
	response, err := c.profiles().FinishProfileDraft(ctx, request)
	return response.GetFound(), err
}
