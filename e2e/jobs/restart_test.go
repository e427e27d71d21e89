package jobs_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// TestKilledBroker has a job that outlives its broker, with its evidence and its usage.
func TestKilledBroker(t *testing.T) {
	t.Parallel()
	data, dir, site := h.TempDir(t), t.TempDir(), newSite(t)
	first := h.StartBroker(t, "--data-dir", data, "--max-leases", "2")
	run := idle(t, first, "=1+1", "--label", "repository=acme;@shop", "--slots", "2", "--evidence-dir", dir)
	released := h.Dial(t, urlOf(run))
	released.Call("Browser.getVersion", mark("before", "passed"))
	released.Call("Browser.close", nil)
	cdp := h.Dial(t, urlOf(run))
	cdp.Call("Browser.getVersion", mark("hangs", "running"))
	cdp.Open(site.URL +
		"/red").Eval(`document.cookie = 'unsent=s3cret-cookie'; console.log('s3cret-cookie', 's3cret-header', 'inside-hangs');
		fetch('/broken', {headers: {authorization: 'Bearer s3cret-header'}}).then(() => {})`)
	h.Until(t, "the checkpoint, and the stored usage", func() bool {
		contains := func(pattern, part string) bool {
			paths, _ := filepath.Glob(filepath.Join(data, pattern))
			for _, path := range paths {
				if text, _ := os.ReadFile(path); strings.Contains(string(text), part) {
					return true
				}
			}
			return false
		}
		return contains("recordings/*/evidence.json", "502") && contains("usage/*", `"leases":1`)
	})
	first.Kill()
	keepsNoSecret(t, data)

	second := first.Options.Start(t)
	h.UntilEqual(t, "the slots that the job has again", func() int32 { return second.Status(t).GetIdleSlots() }, 2)
	h.Dial(t, urlOf(run)).Call("Browser.getVersion", mark("after", "passed"))
	run.Signal(syscall.SIGTERM)
	run.Fails("1 failed, 2 passed", "unfinished: hangs", "502 Bad Gateway")
	h.Equal(t, "the job", labelled(t, second, "=1+1").GetState(), pb.JobState_JOB_STATE_FAILED)
	left := filepath.Join(dir, "hangs-attempt-1")
	h.Contains(t, "the evidence", read(t, left, "console.log")+read(t, left, "evidence.json"), "*** *** inside-hangs",
		"the broker was killed")

	second.AwaitLeases(t, 0)
	rows, err := csv.NewReader(strings.NewReader(second.Ctl(t, "usage", "--by", "job", "-o", "csv").Succeeds())).ReadAll()
	h.Check(t, err)
	h.Equal(t, "the rows", len(rows), 2)
	h.Equal(t, "the usage", rows[1][:9],
		[]string{"default", "acme;'@shop", "'=1+1", labelled(t, second, "=1+1").GetId(), "1", "1", "1", "2", "0"})
	if _, err := strconv.ParseFloat(rows[1][9], 64); err != nil {
		t.Errorf("the lease time is no number: %v", err)
	}
	h.Contains(t, "the usage by tenant", second.Ctl(t, "usage", "-o", "json").Succeeds(), `"failedJobs": 1`,
		`"repository": ""`)
	h.Omits(t, "the usage of another time", second.Ctl(t, "usage", "--until", "1h").Succeeds(), "default")
}
