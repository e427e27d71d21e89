//go:build unix

package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// A pipe without a reader stands for a file on a disk that hangs.
func TestAReportThatHangsHoldsUpNoOtherJob(t *testing.T) {
	s := storeIn(t.TempDir())
	slow, other := &pb.Job{Tenant: "web", Id: "slow"}, &pb.Job{Tenant: "shop", Id: "other"}
	pipe := filepath.Join(s.folder("web", "slow"), attemptsPrefix+s.writer+".jsonl")
	check(t, s.write(slow, ""), s.write(other, ""), syscall.Mkfifo(pipe, 0o600))
	report := func(job *pb.Job, test int) {
		attempt := &pb.TestAttempt{TestId: fmt.Sprint(test), Title: fmt.Sprint(test), Number: 1,
			Outcome: pb.TestOutcome_TEST_OUTCOME_PASSED}
		if err := s.addAttempt(job.GetTenant(), job.GetId(), attempt); err != nil {
			t.Error(err)
		}
	}
	var hanging, others sync.WaitGroup
	hanging.Go(func() { report(slow, 0) })
	for test := range 200 {
		others.Go(func() { report(other, test) })
	}
	others.Wait()

	tests := s.newTally(other)
	tests.update()
	if passed := tests.counts(true).GetPassed(); passed != 200 {
		t.Errorf("%d of 200 reports that came at once were kept", passed)
	}
	reader, err := os.OpenFile(pipe, os.O_RDWR, 0)
	check(t, err)
	hanging.Wait()
	check(t, reader.Close())
}
