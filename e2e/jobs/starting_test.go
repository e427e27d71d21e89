package jobs_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// startFleet starts two replicas of two leases each, with tokens.
func startFleet(t *testing.T, flags ...string) (ann, ben *h.Broker) {
	tokens := h.NewTokensFile(t, "")
	token := tokens.Add(t, "web", "--role", "operator")
	addresses := []string{h.Loopback(h.FreePort(t)), h.Loopback(h.FreePort(t))}
	flags = append(flags, "--tokens-file", string(tokens), "--max-leases", "2", "--warm-contexts", "0")
	var replicas []*h.Broker
	for i, name := range []string{"ann", "ben"} {
		own := slices.Concat(flags, []string{"--replica-name", name, "--peer", addresses[1-i]})
		replicas = append(replicas, h.BrokerOptions{Listen: addresses[i], Flags: own}.Start(t).As(t, token))
	}
	for _, replica := range replicas {
		h.UntilEqual(t, "the fleet's capacity", func() int32 { return replica.Status(t).GetMaxLeases() }, 4)
	}
	return replicas[0], replicas[1]
}

func TestStartingInAFleet(t *testing.T) {
	t.Parallel()
	t.Run("SharedFolder", func(t *testing.T) { testFleet(t, "--data-dir", h.TempDir(t)) })
	t.Run("OwnFolders", func(t *testing.T) { testFleet(t) })
}

func testFleet(t *testing.T, flags ...string) {
	ann, ben := startFleet(t, flags...)
	ran := []string{"--", "echo", "ran"}
	refused := func(b *h.Broker, code int, why string, flags ...string) {
		t.Helper()
		run := b.Ctl(t, slices.Concat([]string{"run"}, flags, ran)...)
		h.Equal(t, "the exit code", run.Wait(), code)
		h.Equal(t, "what the command wrote", run.Stdout(), "")
		h.Contains(t, "the cause", run.Stderr(), why)
	}
	refused(ann, 1, "needs 3 slots", "--slots", "3", "--fallback", "local")
	refused(ann.As(t, h.NewTokensFile(t, "").Add(t, "web")), 1, "does not know the token", "--fallback", "local")

	// A job that one replica has no room for gets its slots on the other, and its leases follow it there.
	dir, here := t.TempDir(), idle(t, ann, "here")
	urlOf(here)
	there := idle(t, ann, "there", "--slots", "2", "--evidence-dir", dir)
	h.Dial(t, urlOf(there)).Call("Browser.getVersion", mark("near", "passed"))
	page := h.Dial(t, urlOf(there)).Open("about:blank")
	page.Eval(`console.log('inside-far')`)
	page.Call("Browser.getVersion", mark("far", "failed"))
	h.Equal(t, "the replica with the slots", labelled(t, ann, "there").GetReplica(), "ben")
	for _, l := range ann.Leases(t) {
		h.Equal(t, "the replica of a lease", l.GetReplica(), "ben")
	}
	h.Contains(t, "the status", ben.Ctl(t, "status").Succeeds(), "2 of 4", "1 more, for running jobs")

	refused(ann, 69, "it needs 2 slots, and 1 of 2 are free", "--job", "impatient", "--slots", "2", "--max-wait", "0s")
	awaitState(t, ben, "impatient", pb.JobState_JOB_STATE_NOT_STARTED)
	local := ann.Ctl(t, slices.Concat([]string{"run", "--slots", "2", "--max-wait", "0s", "--fallback", "local"}, ran)...)
	h.Equal(t, "a job that falls back", strings.TrimSpace(local.Succeeds()), "ran")

	large := ann.Ctl(t, slices.Concat([]string{"run", "--job", "large", "--slots", "2"}, ran)...)
	large.AwaitStderr("waiting for 2 browsers: position 1")
	h.Contains(t, "the other replica's list", ben.Ctl(t, "jobs").Succeeds(), "queued (1)", "running", "not started")
	h.Equal(t, "what it has written while it waits", large.Stdout(), "")
	there.Signal(syscall.SIGTERM)
	there.Fails("1 failed, 1 passed", "failed: far")
	h.Equal(t, "the evidence from the other replica", logged(t, filepath.Join(dir, "far-attempt-1")),
		[]string{"inside-far"})
	h.Equal(t, "the job that waited", strings.TrimSpace(large.Succeeds()), "ran")
	here.Signal(syscall.SIGTERM)
	here.Wait()

	var listed []string
	for request := (&pb.ListJobsRequest{PageSize: 2}); len(listed) == 0 || request.GetPageToken() != ""; {
		page, err := pb.NewJobServiceClient(ben.Conn).ListJobs(h.Context(t), request)
		h.Check(t, err)
		for _, job := range page.GetJobs() {
			listed = append(listed, job.GetLabels()["job"])
		}
		request.PageToken = page.GetNextPageToken()
	}
	h.Equal(t, "the pages of jobs", listed, []string{"large", "", "impatient", "there", "here"})
	h.Eventually(t, "the fleet's usage", func() error {
		if usage := ben.Ctl(t, "usage", "-o", "csv").Succeeds(); !strings.Contains(usage, "\nweb,3,2,1,2,0,") {
			return errors.New(usage)
		}
		return nil
	})
}
