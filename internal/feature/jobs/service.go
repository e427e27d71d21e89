package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/wire/paging"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
	"github.com/browserbroker/browserbroker/internal/wire/words"
)

const (
	usualJobs, mostJobs   = 50, 100
	usualTests, mostTests = 100, 500
	usageRows             = 10_000
)

// API is JobService.
func (s *Store) API(host *server.Server) server.API {
	return server.API{Service: &pb.JobService_ServiceDesc, Impl: s.Service(host)}
}

// Service is API's implementation.
func (s *Store) Service(host *server.Server) pb.JobServiceServer {
	return service{store: s, host: host}
}

// service asks other replicas only where they do not share the folder.
type service struct {
	pb.UnimplementedJobServiceServer
	store *Store
	host  *server.Server
}

func (s service) urlOf(ctx context.Context, job *pb.Job) string {
	return s.host.PageURL(ctx, "/jobs/"+job.GetId())
}

// pageAt is for lists whose page token is an offset.
func pageAt[T proto.Message](items []T, token string, size int) (page []T, next string, err error) {
	offset, err := strconv.Atoi(cmp.Or(token, "0"))
	if err != nil || offset < 0 {
		return nil, "", server.ErrPageToken
	}
	page = server.FirstItems(items[min(offset, len(items)):], size)
	if end := offset + len(page); end < len(items) {
		next = strconv.Itoa(end)
	}
	return page, next, nil
}

func (s service) ListJobs(ctx context.Context, request *pb.ListJobsRequest) (*pb.ListJobsResponse, error) {
	size, sizeErr := server.PageSize(request.GetPageSize(), usualJobs, mostJobs)
	query, queryErr := server.ParseQuery(request.GetQuery())
	last, tokenErr := server.ParsePageToken(request.GetPageToken())
	if err := cmp.Or(sizeErr, queryErr, tokenErr); err != nil {
		return nil, err
	}
	var found []*pb.Job
	for _, tenant := range s.store.tenants(auth.From(ctx).Sees) {
		for _, job := range s.store.list(tenant) {
			inState := len(request.GetStates()) == 0 || slices.Contains(request.GetStates(), job.GetState())
			if inState && (last.ID == "" || cursorOf(job).Compare(last) < 0) && matches(query, job) {
				found = append(found, job)
			}
		}
	}
	type jobPage = server.Page[*pb.Job]
	others, missing := server.AskOtherFolders(ctx, s.host, func(ctx context.Context, other server.Peer) (jobPage, error) {
		page, err := pb.NewJobServiceClient(other).ListJobs(ctx, request)
		return jobPage{Items: page.GetJobs(), More: page.GetNextPageToken() != ""}, err
	})
	page := server.MergePages(append(others, jobPage{Items: found}), size, newestFirst)
	next := page.NextToken(func(job *pb.Job) string { return server.PageToken(cursorOf(job)) })
	return &pb.ListJobsResponse{Jobs: page.Items, NextPageToken: next, MissingReplicas: missing}, nil
}

func newestFirst(a, b *pb.Job) int { return cursorOf(b).Compare(cursorOf(a)) }

func cursorOf(job *pb.Job) sessions.Cursor {
	return sessions.Cursor{Created: job.GetCreateTime().AsTime(), ID: job.GetId()}
}

func matches(query server.Query, job *pb.Job) bool {
	if len(query) == 0 {
		return true
	}
	texts := append(server.LabelTexts(job.GetLabels()), job.GetId(), job.GetTenant(), job.GetCommand(), job.GetMessage())
	if code := job.GetExitCode(); code != 0 {
		texts = append(texts, fmt.Sprint("exit code ", code))
	}
	return query.Matches(append(texts, words.JobState(job), words.TestCounts(job.GetTests()))...)
}

func matchesTest(query server.Query, test *pb.Test) bool {
	if len(query) == 0 {
		return true
	}
	texts := []string{test.GetTitle(), test.GetFile(), words.Outcome(test.GetOutcome())}
	for _, attempt := range test.GetAttempts() {
		texts = append(texts, attempt.GetError(), attempt.GetPageError())
	}
	return query.Matches(texts...)
}

func (s service) GetJob(ctx context.Context, request *pb.GetJobRequest) (*pb.GetJobResponse, error) {
	job, err := s.store.find(auth.From(ctx).Sees, request.GetId())
	return server.OrInOtherFolder(ctx, s.host, &pb.GetJobResponse{Job: job, WebUrl: s.urlOf(ctx, job)}, err, refuse.NoJob,
		func(ctx context.Context, other server.Peer) (*pb.GetJobResponse, error) {
			return pb.NewJobServiceClient(other).GetJob(ctx, request)
		})
}

func (s service) ListTests(ctx context.Context, request *pb.ListTestsRequest) (*pb.ListTestsResponse, error) {
	size, sizeErr := server.PageSize(request.GetPageSize(), usualTests, mostTests)
	query, queryErr := server.ParseQuery(request.GetQuery())
	job, err := s.store.find(auth.From(ctx).Sees, request.GetJobId())
	if err := cmp.Or(sizeErr, queryErr, err); err != nil {
		return server.OrInOtherFolder(ctx, s.host, nil, err, refuse.NoJob,
			func(ctx context.Context, other server.Peer) (*pb.ListTestsResponse, error) {
				return pb.NewJobServiceClient(other).ListTests(ctx, request)
			})
	}
	tests := slices.DeleteFunc(s.store.tests(job), func(t *pb.Test) bool { return !matchesTest(query, t) })
	page, next, err := pageAt(tests, request.GetPageToken(), size)
	return &pb.ListTestsResponse{Tests: page, NextPageToken: next}, err
}

func spanOf(start, end *timestamppb.Timestamp) (from, to time.Time, err error) {
	from, to = start.AsTime(), time.Now().Add(day) // another replica's clock may be ahead
	if end != nil {
		to = end.AsTime()
	}
	if to.Before(from) {
		err = refuse.Invalid.Errorf("the span ends at %s, before it starts", to.Format(time.RFC3339))
	}
	return from, to, err
}

func (s service) GetUsage(ctx context.Context, request *pb.GetUsageRequest) (*pb.GetUsageResponse, error) {
	s.store.usage.write()
	from, to, err := spanOf(request.GetStartTime(), request.GetEndTime())
	if err != nil {
		return nil, err
	}
	if pb.UsageGroup_name[int32(request.GetGroup())] == "" {
		return nil, refuse.Invalid.Errorf("this broker does not know the group %d", request.GetGroup())
	}
	sums, err := s.store.usage.sum(auth.From(ctx).Sees, request.GetGroup(), from, to)
	if err != nil {
		return nil, err
	}
	others, missing := server.AskOtherFolders(ctx, s.host, func(ctx context.Context, p server.Peer) ([]*pb.Usage, error) {
		list, err := paging.Read(ctx, pb.NewJobServiceClient(p).GetUsage, request, 0)
		return list.GetUsage(), err
	})
	sums.addRows(slices.Concat(others...))
	page, next, err := pageAt(sums.rows(), request.GetPageToken(), usageRows)
	return &pb.GetUsageResponse{Usage: page, NextPageToken: next, MissingReplicas: missing}, err
}
