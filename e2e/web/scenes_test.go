package web_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

const limePage = `<!doctype html><body style="background:lime">`

// codeField has a box for each digit, as login pages do. Only its paste handler fills more than one.
const codeField = `<!doctype html><script>
for (let i = 0; i < 6; i++) document.write('<input class=box maxlength=1 size=1>');
const boxes = document.querySelectorAll('.box');
boxes[0].onpaste = event => {
	event.preventDefault();
	[...event.clipboardData.getData('text')].forEach((digit, i) => boxes[i].value = digit);
};</script>`

// doing lets a script cause something.
func doing(f func()) http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { f() })
}

func TestTakingOver(t *testing.T) {
	t.Parallel()
	b := start(t, "--shared-clipboard")
	relay, other := h.NewRelay(t, b.HTTPAddr), h.NewSite(t, h.Routes{"/boxes": h.HTML(codeField)})
	site := h.NewSite(t, h.Routes{
		"/code": h.HTML(codeField + `<body style="background:lime;height:300vh"><input id=plain>` +
			`<iframe id=near height=40 src="` + other.URL + `/boxes"></iframe><iframe id=far height=40 src="` + other.CrossURL +
			`/boxes"></iframe>`),
		"/cut": doing(relay.Cut), "/freeze": doing(relay.Freeze),
	})
	play(t, start(t), b, "takeover.js", "SITE="+site.URL, "PAGE=http://"+relay.Addr+"/")
}

func TestFailingBrowsers(t *testing.T) {
	t.Parallel()
	b := start(t, "--browser-timeout", "10m")
	signal := func(s syscall.Signal) http.Handler { return doing(func() { b.Descendants().Signal(s) }) }
	site := h.NewSite(t, h.Routes{
		"/lime": h.HTML(limePage), "/freeze": signal(syscall.SIGSTOP), "/thaw": signal(syscall.SIGCONT),
		"/kill": signal(syscall.SIGKILL),
	})
	play(t, start(t), b, "truth.js", "SITE="+site.URL)
}

func TestEvidence(t *testing.T) {
	t.Parallel()
	data := h.TempDir(t)
	storeOldEvidence(t, data, 120)
	site := h.NewSite(t, h.Routes{
		"/lime": h.HTML(limePage),
		"/broken": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
		}),
	})
	b := start(t, "--data-dir", data)
	attempts := []*pb.TestAttempt{{Title: "wobbles", Outcome: pb.TestOutcome_TEST_OUTCOME_FAILED,
		Error: "<i>too slow</i>"}}
	for i := range 110 {
		attempts = append(attempts,
			&pb.TestAttempt{Title: fmt.Sprint("test ", i), Outcome: pb.TestOutcome_TEST_OUTCOME_PASSED})
	}
	reportJob(t, b, "oldest",
		append(attempts, &pb.TestAttempt{Title: "wobbles", Outcome: pb.TestOutcome_TEST_OUTCOME_PASSED}))
	for i := range 50 {
		reportJob(t, b, fmt.Sprint("later-", i), nil)
	}
	play(t, start(t), b, "evidence.js", "SITE="+site.URL)
}

// reportJob plays the worker of a job that passes.
func reportJob(t *testing.T, b *h.Broker, name string, attempts []*pb.TestAttempt) {
	t.Helper()
	stream, err := pb.NewJobServiceClient(b.Conn).HoldJob(h.Context(t))
	h.Check(t, err)
	await := func(state pb.JobState) {
		for response := (&pb.HoldJobResponse{}); response.GetJob().GetState() != state; {
			response, err = stream.Recv()
			h.Check(t, err)
		}
	}
	job := &pb.StartJob{RequestId: rand.Text(), Labels: map[string]string{"job": name}}
	h.Check(t, stream.Send(&pb.HoldJobRequest{Message: &pb.HoldJobRequest_Start{Start: job}}))
	await(pb.JobState_JOB_STATE_RUNNING)
	for _, attempt := range attempts {
		h.Check(t, stream.Send(&pb.HoldJobRequest{Message: &pb.HoldJobRequest_Attempt{Attempt: attempt}}))
	}
	h.Check(t, stream.Send(&pb.HoldJobRequest{Message: &pb.HoldJobRequest_ExitCode{}}))
	await(pb.JobState_JOB_STATE_PASSED)
}

// storeOldEvidence copies what a released broker has stored, as the jobs old-0, old-1 and so on.
func storeOldEvidence(t *testing.T, data string, n int) {
	t.Helper()
	sample := h.Path(t, "e2e/upgrade/testdata/bcd25cb/data/evidence/web/upgl67niixn5")
	manifest, err := os.ReadFile(filepath.Join(sample, "evidence.json"))
	h.Check(t, err)
	for i := range n {
		dir := filepath.Join(data, "evidence", "default", fmt.Sprintf("lease%07d", i))
		h.Check(t, os.CopyFS(dir, os.DirFS(sample)))
		named := strings.Replace(string(manifest), `"labels": {`, `"former": {`, 1)
		named = strings.Replace(named, "{", fmt.Sprintf(`{"labels": {"job": "old-%d"},`, i), 1)
		h.Check(t, os.WriteFile(filepath.Join(dir, "evidence.json"), []byte(named), 0o600))
		saved := time.Now().Add(time.Duration(i-n) * time.Minute)
		h.Check(t, os.Chtimes(dir, saved, saved))
	}
}

// TestRedJob also takes the picture for the docs, if the variable PICTURE names a file.
func TestRedJob(t *testing.T) {
	t.Parallel()
	site := h.NewSite(t, h.Routes{
		"/checkout": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.ServeFile(w, r, "testdata/shop/checkout.html")
		}),
		"/api/pay": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "the card service timed out", http.StatusBadGateway)
		}),
	})
	play(t, start(t), start(t, "--max-leases", "1"), "job.js", "SITE="+site.URL, "RESULTS="+h.TempDir(t))
}

// TestHistory leaves a picture of each view in the folder that the variable PICTURES names, if any.
func TestHistory(t *testing.T) {
	t.Parallel()
	site := h.NewSite(t, h.Routes{"/lime": h.HTML(limePage), "/missing.png": http.NotFoundHandler(),
		"/broken": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }),
	})
	play(t, start(t), start(t, "--max-leases", "2"), "history.js", "SITE="+site.URL, "RESULTS="+h.TempDir(t)+"/results")
}
