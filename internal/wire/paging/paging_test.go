package paging

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

var errBroken = errors.New("broken")

// listJobs has 7 jobs, up to 3 on a page, and lacks one replica. With the query "broken", its second page fails.
func listJobs(_ context.Context, request *pb.ListJobsRequest, _ ...grpc.CallOption) (*pb.ListJobsResponse, error) {
	next, _ := strconv.Atoi(request.GetPageToken())
	if next > 0 && request.GetQuery() == "broken" {
		return nil, errBroken
	}
	page := &pb.ListJobsResponse{MissingReplicas: []*pb.MissingReplica{{Address: "b:7070"}}}
	for ; next < 7 && len(page.GetJobs()) < min(3, int(request.GetPageSize())); next++ {
		page.Jobs = append(page.Jobs, &pb.Job{Id: strconv.Itoa(next)})
	}
	if next < 7 {
		page.NextPageToken = strconv.Itoa(next)
	}
	return page, nil
}

func TestPagesBecomeOneResponse(t *testing.T) {
	for limit, want := range map[int]string{0: "0123456 ", 2: "01 2", 4: "0123 4", 7: "0123456 ", 99: "0123456 "} {
		list, err := Read(t.Context(), listJobs, &pb.ListJobsRequest{PageToken: "5"}, limit)
		var ids []string
		for _, job := range list.GetJobs() {
			ids = append(ids, job.GetId())
		}
		got := strings.Join(ids, "") + " " + list.GetNextPageToken()
		if got != want || err != nil || len(list.GetMissingReplicas()) != 1 {
			t.Errorf("limit %d: got %q, %v and %v, want %q", limit, got, list.GetMissingReplicas(), err, want)
		}
	}
}

func TestAFailedPageIsAnError(t *testing.T) {
	if _, err := Read(t.Context(), listJobs, &pb.ListJobsRequest{Query: "broken"}, 0); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}
