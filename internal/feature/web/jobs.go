package web

import (
	"net/http"
	"slices"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// mostTests is the largest page of ListTests.
const mostTests = 500

// jobStates are the parts of the list of jobs.
var jobStates = map[string][]pb.JobState{
	"present": {pb.JobState_JOB_STATE_QUEUED, pb.JobState_JOB_STATE_RUNNING},
	"past": {
		pb.JobState_JOB_STATE_PASSED, pb.JobState_JOB_STATE_FAILED, pb.JobState_JOB_STATE_NOT_STARTED, pb.JobState_JOB_STATE_LOST,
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
		"GET /ui/api/jobs/{id}/test": forPage(func(r *http.Request) (any, error) { return findTest(r, jobs) }),
	}
}

// findTest gives an empty test for an id that the job has not reported. Those that failed are listed first.
func findTest(r *http.Request, jobs pb.JobServiceServer) (*pb.Test, error) {
	request := &pb.ListTestsRequest{JobId: r.PathValue("id"), PageSize: mostTests}
	for {
		page, err := jobs.ListTests(r.Context(), request)
		if i := slices.IndexFunc(page.GetTests(), func(test *pb.Test) bool { return test.GetId() == r.FormValue("id") }); i >= 0 {
			return page.GetTests()[i], nil
		}
		if page.GetNextPageToken() == "" {
			return &pb.Test{}, err
		}
		request.PageToken = page.GetNextPageToken()
	}
}
