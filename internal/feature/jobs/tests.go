package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/sys/linefile"
)

const (
	// Each broker that hears of a job's attempts appends them to a file of its own.
	attemptsPrefix = "attempts-"
	// Past the first size, an attempt is stored with only the start of its errors.
	wholeAttemptsBytes, maxAttemptsBytes = 32 << 20, 1 << 30
	// maxAttempts is how many of one test's are listed, so that any test fits a page.
	maxAttempts = 100
)

// Report stores an attempt that has passed evidence.CheckAttempt, if there is such a job.
func (s *Store) Report(tenant, jobID string, attempt *pb.TestAttempt) {
	err := s.addAttempt(tenant, jobID, attempt)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, linefile.ErrFull) {
		s.log.Warn("a test's attempt was not stored", "job", jobID, "tenant", tenant, "error", err)
	}
}

func (s *Store) addAttempt(tenant, jobID string, attempt *pb.TestAttempt) error {
	path := filepath.Join(s.folder(tenant, jobID), attemptsPrefix+s.writer+".jsonl")
	store := func(limit int64) error {
		line, err := protojson.Marshal(attempt)
		if err != nil {
			return err
		}
		return linefile.Append(path, append(line, '\n'), limit)
	}
	if err := store(wholeAttemptsBytes); !errors.Is(err, linefile.ErrFull) {
		return err
	}
	attempt = proto.CloneOf(attempt)
	attempt.Error = briefly(attempt.GetError())
	return store(maxAttemptsBytes)
}

func briefly(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.200s", first)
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
	slices.SortStableFunc(news, func(a, b *pb.TestAttempt) int { return toldAt(a).Compare(toldAt(b)) })
	for _, attempt := range news {
		t.add(attempt)
	}
}

func toldAt(a *pb.TestAttempt) time.Time { return cmp.Or(a.GetEndTime(), a.GetStartTime()).AsTime() }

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
		merge(test.GetAttempts()[at], attempt)
	} else {
		attempts := slices.Insert(test.GetAttempts(), at, attempt)
		test.Attempts = attempts[max(0, len(attempts)-maxAttempts):]
	}
	test.Outcome = outcomeOf(test.GetAttempts())
}

func isUnderWay(attempt *pb.TestAttempt) bool {
	return attempt.GetEndTime() == nil && attempt.GetOutcome() == pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED
}

// merge adds another report of the same attempt.
func merge(known, other *pb.TestAttempt) {
	// The runner's report has its own clock at both ends, and the last word.
	if isUnderWay(known) || other.GetVerdict() != 0 || known.GetStartTime() == nil && !isUnderWay(other) {
		known.Outcome, known.EndTime = other.GetOutcome(), other.GetEndTime()
		known.StartTime = cmp.Or(other.GetStartTime(), known.GetStartTime())
	}
	known.Verdict = cmp.Or(other.GetVerdict(), known.GetVerdict())
	mergeCause(known, other)
}

func mergeCause(known, other *pb.TestAttempt) {
	if known.GetEvidenceId() == "" || known.GetPageError() == "" && other.GetPageError() != "" {
		known.EvidenceId, known.PageError = other.GetEvidenceId(), other.GetPageError()
	}
	// An error from the evidence says more, since its lease has masked it in full.
	if known.GetError() == "" || other.GetEvidenceId() != "" && other.GetError() != "" {
		known.Error = other.GetError()
	}
	known.FailedLine = cmp.Or(known.GetFailedLine(), other.GetFailedLine())
}

// outcomeOf is the runner's verdict, if it gives one. Otherwise a test that has failed last is not flaky.
func outcomeOf(attempts []*pb.TestAttempt) pb.TestOutcome {
	const passed, failed = pb.TestOutcome_TEST_OUTCOME_PASSED, pb.TestOutcome_TEST_OUTCOME_FAILED
	const unended = pb.TestOutcome_TEST_OUTCOME_UNSPECIFIED
	has := func(outcome pb.TestOutcome) bool {
		return slices.ContainsFunc(attempts, func(a *pb.TestAttempt) bool { return a.GetOutcome() == outcome })
	}
	last := attempts[len(attempts)-1]
	switch {
	case last.GetVerdict() != 0:
		return last.GetVerdict()
	case last.GetOutcome() == failed:
		return failed
	case has(passed) && (has(failed) || has(unended) && last.GetOutcome() == passed):
		return pb.TestOutcome_TEST_OUTCOME_FLAKY
	case has(failed):
		return failed
	case has(passed) && last.GetOutcome() != unended:
		return passed
	}
	return last.GetOutcome()
}

// attemptOf finds the attempt that evidence is of. It adds one that nobody has reported, as a killed runner does not.
func (t *tally) attemptOf(m *evidence.Manifest) *pb.TestAttempt {
	for _, attempt := range t.byID[m.Attempt.GetTestId()].GetAttempts() {
		sameMark := m.Attempt.GetEndTime() != nil && proto.Equal(attempt.GetEndTime(), m.Attempt.GetEndTime())
		if sameMark || attempt.GetNumber() == m.Attempt.GetNumber() {
			return attempt
		}
	}
	attempt := proto.CloneOf(m.Attempt.TestAttempt)
	t.add(attempt)
	return attempt
}

// link has attempts name their evidence, and returns those that did not before.
func (t *tally) link(kept []*evidence.Manifest) (changed []*pb.TestAttempt) {
	for _, m := range kept {
		if m.Attempt == nil {
			continue
		}
		attempt := t.attemptOf(m)
		before := attempt.GetEvidenceId()
		mergeCause(attempt, &pb.TestAttempt{EvidenceId: m.ID, PageError: m.PageError, Error: m.Attempt.GetError()})
		if before != attempt.GetEvidenceId() {
			changed = append(changed, attempt)
		}
	}
	return changed
}

// counts takes a test that is under way for one that never ended, once its job has.
func (t *tally) counts(jobEnded bool) *pb.TestCounts {
	by := map[pb.TestOutcome]int32{}
	for _, test := range t.tests {
		if attempts := test.GetAttempts(); jobEnded || len(attempts) > 1 || !isUnderWay(attempts[0]) {
			by[test.GetOutcome()]++
		}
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

func compareOutcomes(a, b pb.TestOutcome) int {
	return slices.Index(worstFirst, a) - slices.Index(worstFirst, b)
}

// tests lists a job's, the worst first and otherwise in the order in which they were first told of.
func (s *Store) tests(job *pb.Job) []*pb.Test {
	t := s.newTally(job)
	t.update()
	t.link(s.evidence.OfJob(job))
	slices.SortStableFunc(t.tests, func(a, b *pb.Test) int { return compareOutcomes(a.GetOutcome(), b.GetOutcome()) })
	return t.tests
}

// finalTally is for a job that has ended. It stores the causes that only the evidence has, since that expires first.
func (s *Store) finalTally(job *pb.Job) *tally {
	t := s.newTally(job)
	t.update()
	s.keepCauses(job, t, s.evidence.OfJob(job))
	return t
}

func (s *Store) keepCauses(job *pb.Job, t *tally, kept []*evidence.Manifest) {
	for _, attempt := range t.link(kept) {
		s.Report(job.GetTenant(), job.GetId(), attempt)
	}
}

// settleEvidence drops what has passed, and tells the rest how its attempt and its job have ended.
func (s *Store) settleEvidence(job *pb.Job, t *tally) {
	all := s.evidence.OfJob(job)
	attempts := map[*evidence.Manifest]*pb.TestAttempt{}
	for _, m := range all {
		if m.Attempt != nil {
			attempts[m] = t.attemptOf(m)
		}
	}
	ending := evidence.JobEnd{ExitCode: job.GetExitCode(), TestsFailed: t.counts(true).GetFailed() > 0}
	var kept []*evidence.Manifest
	for _, m := range all {
		isKept, err := s.evidence.Settle(m, ending, attempts[m])
		if err != nil {
			s.log.Warn("evidence that is not needed was not removed", "evidence", m.ID, "error", err)
		} else if isKept {
			kept = append(kept, m)
		}
	}
	s.keepCauses(job, t, kept)
}
