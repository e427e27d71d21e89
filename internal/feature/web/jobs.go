package web

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// mostTests is the largest page of ListTests.
const mostTests = 500

// jobStates are the parts of the list of jobs.
var jobStates = map[string][]pb.JobState{
	"present": {pb.JobState_JOB_STATE_QUEUED, pb.JobState_JOB_STATE_RUNNING},
	"past": {
		pb.JobState_JOB_STATE_PASSED, pb.JobState_JOB_STATE_FAILED,
		pb.JobState_JOB_STATE_NOT_STARTED, pb.JobState_JOB_STATE_LOST,
	},
}

func jobRoutes(jobs pb.JobServiceServer) map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /ui/api/jobs": forPage(func(r *http.Request) (any, error) {
			return jobs.ListJobs(r.Context(), &pb.ListJobsRequest{
				Query: r.FormValue("search"), PageToken: r.FormValue("after"), States: jobStates[r.FormValue("when")],
			})
		}),
		"GET /ui/api/jobs/{id}": forPage(func(r *http.Request) (any, error) {
			response, err := jobs.GetJob(r.Context(), &pb.GetJobRequest{Id: r.PathValue("id")})
			return &pb.GetJobResponse{Job: response.GetJob()}, err // its address may hold the broker's key
		}),
		"GET /ui/api/jobs/{id}/tests": forPage(func(r *http.Request) (any, error) {
			return jobs.ListTests(r.Context(), &pb.ListTestsRequest{
				JobId: r.PathValue("id"), Query: r.FormValue("search"), PageToken: r.FormValue("after"),
			})
		}),
		"GET /ui/api/tests": forPage(func(r *http.Request) (any, error) {
			return jobs.ListTestHistory(r.Context(), &pb.ListTestHistoryRequest{
				Query: r.FormValue("search"), PageToken: r.FormValue("after"), Repository: r.FormValue("repository"),
				Flaky: r.FormValue("order") == "flaky", StartTime: daysAgo(r),
			})
		}),
		"GET /ui/api/tests/runs": forPage(func(r *http.Request) (any, error) {
			test := &pb.TestHistory{Tenant: r.FormValue("tenant"), Repository: r.FormValue("repository")}
			test.File, test.Title = r.FormValue("file"), r.FormValue("title")
			return jobs.ListTestRuns(r.Context(), &pb.ListTestRunsRequest{PageToken: r.FormValue("after"), Test: test})
		}),
		"GET /ui/api/usage": forPage(func(r *http.Request) (any, error) {
			request := &pb.GetUsageRequest{StartTime: daysAgo(r), PageToken: r.FormValue("after")}
			request.Group = pb.UsageGroup(pb.UsageGroup_value["USAGE_GROUP_"+strings.ToUpper(r.FormValue("by"))])
			return jobs.GetUsage(r.Context(), request)
		}),
		"GET /ui/api/jobs/{id}/test": forPage(func(r *http.Request) (any, error) { return findTest(r, jobs) }),
	}
}

// daysAgo is the start of so many days in UTC, of which today is the last.
func daysAgo(r *http.Request) *timestamppb.Timestamp {
	days, _ := strconv.ParseUint(r.FormValue("days"), 10, 16) // the page has sent none
	return timestamppb.New(time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-int(cmp.Or(days, 30))))
}

// findTest gives an empty test for an id that the job has not reported. Those that failed are listed first.
func findTest(r *http.Request, jobs pb.JobServiceServer) (*pb.Test, error) {
	request := &pb.ListTestsRequest{JobId: r.PathValue("id"), PageSize: mostTests}
	for {
		page, err := jobs.ListTests(r.Context(), request)
		for _, test := range page.GetTests() {
			if test.GetId() == r.FormValue("id") {
				return test, nil
			}
		}
		if page.GetNextPageToken() == "" {
			return &pb.Test{}, err
		}
		request.PageToken = page.GetNextPageToken()
	}
}
