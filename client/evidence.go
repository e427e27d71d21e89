package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"google.golang.org/grpc"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
	"github.com/browserbroker/browserbroker/internal/wire/paging"
)

// When the broker keeps a lease's evidence.
const (
	EvidenceOff       = v1.EvidenceMode_EVIDENCE_MODE_UNSPECIFIED
	EvidenceOnFailure = v1.EvidenceMode_EVIDENCE_MODE_ON_FAILURE // after any end but a clean release
	EvidenceAlways    = v1.EvidenceMode_EVIDENCE_MODE_ALWAYS
)

// EvidenceOptions say what the broker records of a lease.
type EvidenceOptions struct {
	// Mode says when the recording is kept. The other fields need one that records.
	Mode v1.EvidenceMode
	// Bodies keeps those of requests and responses, masked, so that the HAR file can be replayed.
	Bodies bool
	// Video adds one of the active page. The broker needs ffmpeg.
	Video bool
	// AwaitExitCode keeps the evidence of a clean release until Client.FinishEvidence says that the job succeeded.
	AwaitExitCode bool
}

func (c *Client) evidence() v1.EvidenceServiceClient { return v1.NewEvidenceServiceClient(c.conn) }

// Evidence lists what leases have left, newest first.
func (c *Client) Evidence(ctx context.Context) ([]*v1.Evidence, error) {
	return c.FindEvidence(ctx, "", "")
}

// FindEvidence is Evidence for one job, or with the words of a query. Either may be empty.
func (c *Client) FindEvidence(ctx context.Context, jobID, query string) ([]*v1.Evidence, error) {
	list, err := paging.Read(ctx, c.evidence().ListEvidence, &v1.ListEvidenceRequest{JobId: jobID, Query: query}, 0)
	return list.GetEvidence(), err
}

// FetchEvidence copies a lease's evidence into dir, which it makes if need be. It replaces files of the same names.
func (c *Client) FetchEvidence(ctx context.Context, id, dir string) (*v1.Evidence, error) {
	response, err := c.evidence().GetEvidence(ctx, &v1.GetEvidenceRequest{Id: id})
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for _, file := range response.GetEvidence().GetFiles() {
		if err := c.fetchEvidenceFile(ctx, id, dir, file.GetName()); err != nil {
			return nil, fmt.Errorf("fetching %s: %w", file.GetName(), err)
		}
	}
	return response.GetEvidence(), nil
}

func (c *Client) fetchEvidenceFile(ctx context.Context, id, dir, name string) error {
	if !filepath.IsLocal(name) || filepath.Base(name) != name {
		return errors.New("that is not a plain file name")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.evidence().ReadEvidenceFile(ctx, &v1.ReadEvidenceFileRequest{Id: id, Name: name})
	if err != nil {
		return c.typed(err)
	}
	return privatefile.Fill(filepath.Join(dir, name), func(to io.Writer) error { return c.typed(copyPieces(to, stream)) })
}

// copyPieces writes what a stream carries.
func copyPieces[T any, P interface {
	*T
	GetData() []byte
}](to io.Writer, stream grpc.ServerStreamingClient[T]) error {
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := to.Write(P(piece).GetData()); err != nil {
			return err
		}
	}
}

// DeleteEvidence removes a lease's evidence.
func (c *Client) DeleteEvidence(ctx context.Context, id string) error {
	_, err := c.evidence().DeleteEvidence(ctx, &v1.DeleteEvidenceRequest{Id: id})
	return err
}

// FinishEvidence tells the broker how the job ended that a lease with EvidenceOptions.AwaitExitCode belonged to.
// It returns the evidence, or nil if that is not kept.
func (c *Client) FinishEvidence(ctx context.Context, id string, exitCode int) (*v1.Evidence, error) {
	response, err := c.evidence().FinishEvidence(ctx, &v1.FinishEvidenceRequest{Id: id, ExitCode: int32(exitCode)})
	return response.GetEvidence(), err
}
