package jobs

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

func everyone(string) bool { return true }

func storeIn(dir string) *Store {
	kept := evidence.NewStore(filepath.Join(dir, "evidence"), evidence.Retention{Size: 1 << 20, Age: time.Hour})
	return NewStore(dir, time.Hour, kept, slog.New(slog.DiscardHandler))
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestAttemptsOfSeveralBrokersMakeOneTest(t *testing.T) {
	dir, job := t.TempDir(), &pb.Job{Tenant: "web", Id: "a"}
	one, other := storeIn(dir), storeIn(dir)
	check(t, one.write(job, ""))
	report := func(s *Store, id string, number int32, outcome pb.TestOutcome, second int64) {
		s.Report("web", "a",
			&pb.TestAttempt{TestId: id, Number: number, Outcome: outcome, EndTime: timestamppb.New(time.Unix(second, 0))})
	}
	const passed, failed = pb.TestOutcome_TEST_OUTCOME_PASSED, pb.TestOutcome_TEST_OUTCOME_FAILED
	report(one, "sent twice", 1, passed, 1)
	report(other, "sent twice", 1, passed, 1)
	report(one, "retried", 0, passed, 3)
	report(other, "retried", 0, failed, 2)
	report(other, "broke", 0, failed, 5)
	report(one, "broke", 0, passed, 4)
	one.Report("shop", "a", &pb.TestAttempt{TestId: "of another tenant"})

	var got []string
	for _, test := range other.tests(job) {
		got = append(got, fmt.Sprint(test.GetId(), " ", test.GetOutcome(), " ", len(test.GetAttempts())))
	}
	if want := []string{"broke TEST_OUTCOME_FAILED 2", "retried TEST_OUTCOME_FLAKY 2",
		"sent twice TEST_OUTCOME_PASSED 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAJobOfADeadBrokerIsLost(t *testing.T) {
	s := storeIn(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		check(t, s.write(&pb.Job{Tenant: "web", Id: "a", State: pb.JobState_JOB_STATE_RUNNING,
			StartTime: timestamppb.Now()}, ""))
		for _, want := range []pb.JobState{pb.JobState_JOB_STATE_RUNNING, pb.JobState_JOB_STATE_LOST} {
			time.Sleep(lostAfter)
			if got := s.list("web")[0].GetState(); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

func TestOldJobsGo(t *testing.T) {
	s, then := storeIn(t.TempDir()), time.Now().Add(-2*time.Hour)
	check(t, s.write(&pb.Job{Tenant: "web", Id: "old"}, ""), s.write(&pb.Job{Tenant: "web", Id: "new"}, ""),
		os.Chtimes(s.folder("web", "old"), then, then))
	s.prune("web")
	for id, want := range map[string]error{"old": refuse.NoJob, "new": nil, "../web/new": refuse.Invalid} {
		if _, err := s.find(everyone, id); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", id, err, want)
		}
	}
}

func TestUsageAddsUpAcrossRunsOfABroker(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	for _, repository := range []string{"shop", "shop", "blog"} {
		s := storeIn(dir)
		info := sessions.Info{
			Spec:    lease.Spec{Tenant: "web", Options: lease.Options{Labels: map[string]string{"repository": repository}}},
			Created: now.Add(-time.Minute), Waited: 2 * time.Second, Usage: lease.Usage{CPU: 3 * time.Second},
			End: &lease.End{Reason: lease.Expired},
		}
		for _, kind := range []sessions.EventKind{sessions.Granted, sessions.Ended, sessions.Disposed} {
			s.Count(sessions.Event{Kind: kind, Time: now, Lease: info})
		}
		s.usage.write()
	}
	u, stray := storeIn(dir).usage, filepath.Join(dir, "usage", now.UTC().Format(time.DateOnly)+".other.jsonl")
	check(t, os.WriteFile(stray, []byte("damaged\n{\"version\": 1, \"tenant\": \"cut sh"), 0o600))
	sums, err := u.sum(everyone, pb.UsageGroup_USAGE_GROUP_REPOSITORY, time.Time{}, now.Add(day))
	check(t, err)
	var got []string
	for _, r := range sums.rows() {
		got = append(got, fmt.Sprintln(r.GetRepository(), r.GetLeases(), r.GetFailedLeases(), r.GetLeaseSeconds(),
			r.GetCpuSeconds(), r.GetWaitSeconds()))
	}
	if want := []string{"blog 1 1 60 3 2\n", "shop 2 2 120 6 4\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	check(t, os.WriteFile(stray, []byte("{\"version\": 2}\n"), 0o600))
	if _, err := u.sum(everyone, 0, time.Time{}, now.Add(day)); !errors.Is(err, refuse.Unsupported) {
		t.Errorf("a later format gave %v", err)
	}
}
