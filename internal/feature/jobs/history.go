package jobs

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/wire/paging"
	"github.com/browserbroker/browserbroker/internal/wire/words"
)

// identity is what a test keeps from job to job. Its line is not part of that, since an edit above it moves it.
type identity struct{ tenant, repository, file, title string }

func identityOf(test *pb.TestHistory) identity {
	return identity{test.GetTenant(), test.GetRepository(), test.GetFile(), test.GetTitle()}
}

func (a identity) compare(b identity) int {
	return cmp.Or(cmp.Compare(a.repository, b.repository), cmp.Compare(a.file, b.file),
		cmp.Compare(a.title, b.title), cmp.Compare(a.tenant, b.tenant))
}

// result is as much of a row as stays in memory. A million take 16 MB.
type result struct {
	test    unique.Handle[identity]
	outcome pb.TestOutcome
	seconds float32
}

// pastJob is one that has ended.
type pastJob struct {
	*pb.Job
	results []result
}

// history has the past jobs that have been read, by tenant and id.
type history struct {
	mu   sync.Mutex
	jobs map[string]map[string]pastJob
}

// pastOf lists a tenant's jobs that have ended. It reads only those that it has not seen end before.
func (s *Store) pastOf(ctx context.Context, tenant string) map[string]pastJob {
	s.history.mu.Lock()
	before := s.history.jobs[tenant]
	s.history.mu.Unlock()

	past := make(map[string]pastJob, len(before))
	for _, job := range s.list(tenant) {
		known := before[job.GetId()]
		switch {
		case job.GetEndTime() == nil:
		case known.GetEndTime().AsTime().Equal(job.GetEndTime().AsTime()):
			past[job.GetId()] = known
		case ctx.Err() == nil:
			past[job.GetId()] = pastJob{job, resultsOf(job, s.digest(job))}
		}
	}

	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	s.history.jobs[tenant] = past
	return past
}

func resultsOf(job *pb.Job, rows []row) []result {
	results := make([]result, len(rows))
	for i, r := range rows {
		test := identity{job.GetTenant(), job.GetLabels()["repository"], r.File, r.Title}
		results[i] = result{unique.Make(test), r.Outcome, r.Seconds}
	}
	return results
}

// histories are the sums of one answer.
type histories map[unique.Handle[identity]]*pb.TestHistory

func (all histories) of(test unique.Handle[identity]) *pb.TestHistory {
	sum := all[test]
	if sum == nil {
		id := test.Value()
		sum = &pb.TestHistory{Tenant: id.tenant, Repository: id.repository, File: id.file, Title: id.title}
		all[test] = sum
	}
	return sum
}

// add takes the sum of some runs.
func add(sum, more *pb.TestHistory) {
	if more.GetRuns() > 0 {
		sum.Runs += more.GetRuns()
		sum.MeanSeconds += (more.GetMeanSeconds() - sum.GetMeanSeconds()) * float64(more.GetRuns()) / float64(sum.GetRuns())
	}
	sum.Failures += more.GetFailures()
	sum.FlakyRuns += more.GetFlakyRuns()
	if more.GetLastTime().AsTime().After(sum.GetLastTime().AsTime()) {
		sum.LastTime, sum.LastOutcome = more.GetLastTime(), more.GetLastOutcome()
	}
}

func (all histories) addJob(job pastJob) {
	count := map[bool]int32{true: 1}
	one := &pb.TestHistory{LastTime: job.GetCreateTime()}
	for _, r := range job.results {
		one.LastOutcome, one.MeanSeconds = r.outcome, float64(r.seconds)
		one.Runs = count[r.outcome != pb.TestOutcome_TEST_OUTCOME_SKIPPED]
		one.Failures, one.FlakyRuns = count[evidence.Failed(r.outcome)], count[r.outcome == pb.TestOutcome_TEST_OUTCOME_FLAKY]
		add(all.of(r.test), one)
	}
}

// flakiness counts a few runs for less, so that one flaky run of one does not outrank fifty of a hundred.
func flakiness(test *pb.TestHistory) float64 {
	return float64(test.GetFlakyRuns()) / float64(test.GetRuns()+2)
}

func (all histories) ranked(query server.Query, flaky bool) (tests []*pb.TestHistory) {
	for _, test := range all {
		matches := query.Matches(test.GetTitle(), test.GetFile(), test.GetRepository(), words.Outcome(test.GetLastOutcome()))
		if matches && (!flaky || test.GetFlakyRuns() > 0) {
			tests = append(tests, test)
		}
	}
	slices.SortFunc(tests, func(a, b *pb.TestHistory) int {
		if a.GetFailures() != b.GetFailures() && !flaky {
			return cmp.Compare(b.GetFailures(), a.GetFailures())
		}
		return cmp.Or(cmp.Compare(flakiness(b), flakiness(a)), identityOf(a).compare(identityOf(b)))
	})
	return tests
}

func (s service) ListTestHistory(
	ctx context.Context, request *pb.ListTestHistoryRequest,
) (*pb.ListTestHistoryResponse, error) {
	size, sizeErr := server.PageSize(request.GetPageSize(), usualTests, mostTests)
	query, queryErr := server.ParseQuery(request.GetQuery())
	from, to, spanErr := spanOf(request.GetStartTime(), request.GetEndTime())
	if err := cmp.Or(sizeErr, queryErr, spanErr); err != nil {
		return nil, err
	}
	all := histories{}
	for _, tenant := range s.store.tenants(auth.From(ctx).Sees) {
		for _, job := range s.store.pastOf(ctx, tenant) {
			created, repository := job.GetCreateTime().AsTime(), job.GetLabels()["repository"]
			if !created.Before(from) && created.Before(to) && cmp.Or(request.GetRepository(), repository) == repository {
				all.addJob(job)
			}
		}
	}
	whole := proto.CloneOf(request) // the ranking goes by the sums, so it takes all of a peer's tests
	whole.Query, whole.Flaky = "", false
	ask := func(ctx context.Context, other server.Peer) ([]*pb.TestHistory, error) {
		list, err := paging.Read(ctx, pb.NewJobServiceClient(other).ListTestHistory, whole, 0)
		return list.GetTests(), err
	}
	others, missing := server.AskOtherFolders(ctx, s.host, ask)
	for _, test := range slices.Concat(others...) {
		add(all.of(unique.Make(identityOf(test))), test)
	}
	page, next, err := pageAt(all.ranked(query, request.GetFlaky()), request.GetPageToken(), size)
	return &pb.ListTestHistoryResponse{Tests: page, NextPageToken: next, MissingReplicas: missing}, cmp.Or(err, ctx.Err())
}

type runPage = server.Page[*pb.TestRun]

func (s service) ListTestRuns(ctx context.Context, request *pb.ListTestRunsRequest) (*pb.ListTestRunsResponse, error) {
	size, sizeErr := server.PageSize(request.GetPageSize(), usualJobs, mostJobs)
	last, tokenErr := server.ParsePageToken(request.GetPageToken())
	if err := cmp.Or(sizeErr, tokenErr); err != nil {
		return nil, err
	}
	var own runPage
	if test := identityOf(request.GetTest()); slices.Contains(s.store.tenants(auth.From(ctx).Sees), test.tenant) {
		own = s.store.runsOf(ctx, test, last, size)
	}
	others, _ := server.AskOtherFolders(ctx, s.host, func(ctx context.Context, other server.Peer) (runPage, error) {
		page, err := pb.NewJobServiceClient(other).ListTestRuns(ctx, request)
		return runPage{Items: page.GetRuns(), More: page.GetNextPageToken() != ""}, err
	})
	byJob := func(a, b *pb.TestRun) int { return newestFirst(a.GetJob(), b.GetJob()) }
	page := server.MergePages(append(others, own), size, byJob)
	next := page.NextToken(func(run *pb.TestRun) string { return server.PageToken(cursorOf(run.GetJob())) })
	return &pb.ListTestRunsResponse{Runs: page.Items, NextPageToken: next}, ctx.Err()
}

func (s *Store) runsOf(ctx context.Context, test identity, last sessions.Cursor, size int) (page runPage) {
	var found []*pb.Job
	wanted := unique.Make(test)
	for _, job := range s.pastOf(ctx, test.tenant) {
		isOlder := last.ID == "" || cursorOf(job.Job).Compare(last) < 0
		if isOlder && slices.ContainsFunc(job.results, func(r result) bool { return r.test == wanted }) {
			found = append(found, job.Job)
		}
	}
	slices.SortFunc(found, newestFirst)
	page.More = len(found) > size
	for _, job := range found[:min(len(found), size)] {
		rows := slices.DeleteFunc(s.digest(job), func(r row) bool { return r.File != test.file || r.Title != test.title })
		if len(rows) == 0 {
			continue // the job has just been removed
		}
		worst := slices.MinFunc(rows, func(a, b row) int { return compareOutcomes(a.Outcome, b.Outcome) })
		page.Items = append(page.Items, &pb.TestRun{
			Job: job, TestId: worst.ID, Outcome: worst.Outcome, Seconds: float64(worst.Seconds),
			Error: worst.Error, PageError: worst.PageError, EvidenceId: worst.EvidenceID,
		})
	}
	return page
}
