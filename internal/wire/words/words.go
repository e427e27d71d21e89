// Package words has what people are shown of jobs and tests, so that a search finds the same words.
package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// JobState is such as "not started".
func JobState(job *pb.Job) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(job.GetState().String(), "JOB_STATE_"), "_", " "))
}

// Outcome is such as "flaky".
func Outcome(outcome pb.TestOutcome) string {
	if outcome == pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED {
		return "unfinished"
	}
	return strings.ToLower(strings.TrimPrefix(outcome.String(), "TEST_OUTCOME_"))
}

// TestCounts is empty for a job that has told of no tests.
func TestCounts(counts *pb.TestCounts) string {
	var parts []string
	outcomes := []string{"failed", "flaky", "passed", "skipped"}
	for i, count := range []int32{counts.GetFailed(), counts.GetFlaky(), counts.GetPassed(), counts.GetSkipped()} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", outcomes[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// Telling is the attempt to look at: the last that failed or never ended, or else the last.
func Telling(test *pb.Test) (found *pb.TestAttempt) {
	for _, attempt := range slices.Backward(test.GetAttempts()) {
		switch attempt.GetOutcome() {
		case pb.TestOutcome_TEST_OUTCOME_FAILED, pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED:
			return attempt
		}
		found = cmp.Or(found, attempt)
	}
	return found
}
