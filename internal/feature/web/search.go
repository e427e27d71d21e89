package web

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// listedAtOnce is how many rows a page of a list has.
const listedAtOnce = 50

// searchEvidence reads on from a page's token until it has a page of matches. Each word of search must occur.
func searchEvidence(ctx context.Context, stored pb.EvidenceServiceServer, search, after string) (*pb.ListEvidenceResponse, error) {
	words := strings.Fields(strings.ToLower(search))
	found := &pb.ListEvidenceResponse{NextPageToken: after}
	for ctx.Err() == nil {
		page, err := stored.ListEvidence(ctx, &pb.ListEvidenceRequest{PageSize: listedAtOnce, PageToken: found.GetNextPageToken()})
		if err != nil {
			return nil, err
		}
		for _, e := range page.GetEvidence() {
			text := searchedText(e)
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				found.Evidence = append(found.Evidence, e)
			}
		}
		found.NextPageToken = page.GetNextPageToken()
		if found.GetNextPageToken() == "" || len(found.GetEvidence()) >= listedAtOnce {
			break
		}
	}
	return found, ctx.Err()
}

// searchedText is what the list shows of a record.
func searchedText(e *pb.Evidence) string {
	reason := strings.TrimPrefix(e.GetEnd().GetReason().String(), "END_REASON_")
	parts := []string{e.GetId(), e.GetTenant(), reason, e.GetEnd().GetMessage()}
	if e.ExitCode != nil {
		parts = append(parts, fmt.Sprint("exit code ", e.GetExitCode()))
	}
	for key, value := range e.GetLabels() {
		parts = append(parts, key+"="+value)
	}
	return strings.ToLower(strings.Join(parts, " "))
}
