package jobs

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/server"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// storeJobs gives each job so many tests. Test n is flaky in every nth job.
func storeJobs(t testing.TB, dir string, jobs, tests int) {
	s, now := storeIn(dir), timestamppb.Now()
	for i := range jobs {
		job := &pb.Job{Tenant: "web", Id: fmt.Sprint("job", i), CreateTime: now, EndTime: now, ExitCode: new(int32(0))}
		if err := s.write(job, ""); err != nil {
			t.Fatal(err)
		}
		all := &tally{}
		for n := 1; n <= tests; n++ {
			test := &pb.Test{
				Id: fmt.Sprint(n), Title: fmt.Sprint("test ", n), File: fmt.Sprint("a.spec.js:", i),
				Outcome: pb.TestOutcome_TEST_OUTCOME_PASSED, Attempts: []*pb.TestAttempt{{}},
			}
			if (i+1)%n == 0 {
				test.Outcome = pb.TestOutcome_TEST_OUTCOME_FLAKY
			}
			all.tests = append(all.tests, test)
		}
		s.writeDigest(job, all)
	}
}

func flakiest(t testing.TB, s *Store) []*pb.TestHistory {
	all := histories{}
	for _, job := range s.pastOf(t.Context(), "web") {
		all.addJob(job)
	}
	return all.ranked(server.Query{}, true)
}

func TestATestKeepsItsIdentityWhenItsLineMoves(t *testing.T) {
	dir := t.TempDir()
	storeJobs(t, dir, 4, 6)
	var got []string
	for _, test := range flakiest(t, storeIn(dir)) {
		got = append(got, fmt.Sprintf("%s: %d of %d", test.GetTitle(), test.GetFlakyRuns(), test.GetRuns()))
	}
	if want := "[test 1: 4 of 4 test 2: 2 of 4 test 3: 1 of 4 test 4: 1 of 4]"; fmt.Sprint(got) != want {
		t.Errorf("got %s", got)
	}
}

func BenchmarkAMillionResults(b *testing.B) {
	dir := b.TempDir()
	storeJobs(b, dir, 2000, 500)
	s, began := storeIn(dir), time.Now()
	flakiest(b, s)
	first := time.Since(began)
	for b.Loop() {
		flakiest(b, s)
	}
	b.ReportMetric(first.Seconds(), "s/first")
}
