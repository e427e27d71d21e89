package jobs

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/sys/linefile"
)

const (
	// Each broker that hears of a job's attempts appends them to a file of its own.
	attemptsPrefix   = "attempts-"
	maxAttemptsBytes = 32 << 20
	// maxAttempts is how many of one test's are listed, so that any test fits a page.
	maxAttempts = 100
)

// Report stores an attempt that has passed evidence.CheckAttempt, if there is such a job.
func (s *Store) Report(tenant, jobID string, attempt *pb.TestAttempt) {
	if err := s.addAttempt(tenant, jobID, attempt); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, linefile.ErrFull) {
		s.log.Warn("a test's attempt was not stored", "job", jobID, "tenant", tenant, "error", err)
	}
}

func (s *Store) addAttempt(tenant, jobID string, attempt *pb.TestAttempt) error {
	line, err := protojson.Marshal(attempt)
	if err != nil {
		return err
	}
	return linefile.Append(filepath.Join(s.folder(tenant, jobID), attemptsPrefix+s.writer+".jsonl"), append(line, '\n'), maxAttemptsBytes)
}

// tally puts a job's tests together from their attempts.
type tally struct {
	dir     string
	offsets map[string]int64
	byID    map[string]*pb.Test
	tests   []*pb.Test
}

func (s *Store) newTally(job *pb.Job) *tally {
	return &tally{dir: s.folder(job.GetTenant(), job.GetId()), offsets: map[string]int64{}, byID: map[string]*pb.Test{}}
}

// update reads what has been reported since the last time.
func (t *tally) update() {
	var news []*pb.TestAttempt
	for _, name := range namesIn(t.dir) {
		if !strings.HasPrefix(name, attemptsPrefix) {
			continue
		}
		t.offsets[name] = linefile.Read(filepath.Join(t.dir, name), t.offsets[name], func(line []byte) {
			if attempt := new(pb.TestAttempt); lenient.Unmarshal(line, attempt) == nil {
				news = append(news, attempt)
			}
		})
	}
	slices.SortStableFunc(news, func(a, b *pb.TestAttempt) int { return a.GetEndTime().AsTime().Compare(b.GetEndTime().AsTime()) })
	for _, attempt := range news {
		t.add(attempt)
	}
}

// add takes an attempt once. One is reported again after a cut, and a failed one both by its runner and by its lease.
func (t *tally) add(attempt *pb.TestAttempt) {
	test := t.byID[attempt.GetTestId()]
	if test == nil {
		test = &pb.Test{Id: attempt.GetTestId(), Title: attempt.GetTitle(), File: attempt.GetFile()}
		t.byID[test.GetId()], t.tests = test, append(t.tests, test)
	} else if attempt.GetNumber() == 0 {
		attempt.Number = test.GetAttempts()[len(test.GetAttempts())-1].GetNumber() + 1
	}
	attempt.Number = max(1, attempt.GetNumber())
	at, known := slices.BinarySearchFunc(test.GetAttempts(), attempt, func(a, b *pb.TestAttempt) int {
		return cmp.Compare(a.GetNumber(), b.GetNumber())
	})
	if known {
		first := test.GetAttempts()[at]
		first.Error, first.StartTime = cmp.Or(first.GetError(), attempt.GetError()), cmp.Or(first.GetStartTime(), attempt.GetStartTime())
		return
	}
	attempts := slices.Insert(test.GetAttempts(), at, attempt)
	test.Attempts, test.Outcome = attempts[max(0, len(attempts)-maxAttempts):], attempts[len(attempts)-1].GetOutcome()
	failed := func(a *pb.TestAttempt) bool { return evidence.Failed(a.GetOutcome()) }
	if test.GetOutcome() == pb.TestOutcome_TEST_OUTCOME_PASSED && slices.ContainsFunc(attempts, failed) {
		test.Outcome = pb.TestOutcome_TEST_OUTCOME_FLAKY
	}
}

// attemptOf finds the attempt that evidence is of, and adds one that nobody has reported, as when the runner was killed.
// It gives the evidence that attempt's number.
func (t *tally) attemptOf(m *evidence.Manifest) *pb.TestAttempt {
	for _, attempt := range t.byID[m.Attempt.GetTestId()].GetAttempts() {
		sameMark := m.Attempt.GetEndTime() != nil && proto.Equal(attempt.GetEndTime(), m.Attempt.GetEndTime())
		if sameMark || attempt.GetNumber() == m.Attempt.GetNumber() {
			m.Attempt.Number = attempt.GetNumber()
			return attempt
		}
	}
	attempt := proto.CloneOf(m.Attempt.TestAttempt)
	t.add(attempt)
	m.Attempt.Number = attempt.GetNumber()
	return attempt
}

// link has attempts name their evidence. An error from there says more, since its lease has masked it in full.
func (t *tally) link(kept []*evidence.Manifest) {
	for _, m := range kept {
		if m.Attempt == nil {
			continue
		}
		attempt := t.attemptOf(m)
		if attempt.GetEvidenceId() == "" || attempt.GetPageError() == "" && m.PageError != "" {
			attempt.EvidenceId, attempt.PageError = m.ID, m.PageError
		}
		attempt.Error = cmp.Or(m.Attempt.GetError(), attempt.GetError())
	}
}

func (t *tally) counts() *pb.TestCounts {
	by := map[pb.TestOutcome]int32{}
	for _, test := range t.tests {
		by[test.GetOutcome()]++
	}
	return &pb.TestCounts{
		Passed: by[pb.TestOutcome_TEST_OUTCOME_PASSED], Flaky: by[pb.TestOutcome_TEST_OUTCOME_FLAKY],
		Failed:  by[pb.TestOutcome_TEST_OUTCOME_FAILED] + by[pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED],
		Skipped: by[pb.TestOutcome_TEST_OUTCOME_SKIPPED],
	}
}

var worstFirst = []pb.TestOutcome{
	pb.TestOutcome_TEST_OUTCOME_FAILED, pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED, pb.TestOutcome_TEST_OUTCOME_FLAKY,
	pb.TestOutcome_TEST_OUTCOME_PASSED, pb.TestOutcome_TEST_OUTCOME_SKIPPED,
}

// tests lists a job's, the worst first and otherwise in the order in which they first ended.
func (s *Store) tests(job *pb.Job) []*pb.Test {
	t := s.newTally(job)
	t.update()
	t.link(s.evidence.OfJob(job))
	slices.SortStableFunc(t.tests, func(a, b *pb.Test) int {
		return slices.Index(worstFirst, a.GetOutcome()) - slices.Index(worstFirst, b.GetOutcome())
	})
	return t.tests
}

// settleEvidence drops what has passed, and tells the rest how its attempt and its job have ended.
func (s *Store) settleEvidence(job *pb.Job, t *tally) {
	kept := s.evidence.OfJob(job)
	t.link(kept)
	testsFailed := t.counts().GetFailed() > 0
	for _, m := range kept {
		if m.Attempt != nil {
			attempt := t.attemptOf(m)
			m.Attempt.Outcome, m.Attempt.Error = attempt.GetOutcome(), attempt.GetError()
		}
		if _, err := s.evidence.Settle(m, job.GetExitCode(), testsFailed); err != nil {
			s.log.Warn("evidence that is not needed was not removed", "evidence", m.ID, "error", err)
		}
	}
}
