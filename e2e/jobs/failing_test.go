package jobs_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestFailing(t *testing.T) {
	t.Parallel()
	data := h.TempDir(t)
	b, site := h.StartBroker(t, "--data-dir", data, "--max-leases", "10"), newSite(t)
	t.Run("cases", func(t *testing.T) {
		for name, run := range map[string]func(*testing.T, *h.Broker, h.Site){
			"Playwright": testPlaywright, "Connected": testConnected, "OtherRunner": testOtherRunner, "NoMarks": testNoMarks,
			"MarksAtOnce": testMarksAtOnce,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, b, site)
			})
		}
	})
	b.Stop()
	keepsNoSecret(t, data)
}

func runSuite(t *testing.T, b *h.Broker, site h.Site, env, flags []string, filter ...string) *h.Process {
	suite := []string{"--", "node", "../../node_modules/@playwright/test/cli.js", "test", "-c", "testdata/shop"}
	command := b.CtlCommand(slices.Concat([]string{"run"}, flags, suite, filter)...)
	command.Env = slices.Concat(command.Env, env, []string{"SITE=" + site.URL, "RESULTS=" + h.TempDir(t)})
	run := command.Start(t)
	for attempt := range 5 { // each wait has a patience of its own
		run.AwaitStdout(fmt.Sprintf(` %d \S+\.spec\.js:`, attempt+1))
	}
	return run
}

// testPlaywright has no option at all, and the variables of GitHub Actions.
func testPlaywright(t *testing.T, b *h.Broker, site h.Site) {
	stepSummary := filepath.Join(t.TempDir(), "summary.md")
	run := runSuite(t, b, site, []string{
		"GITHUB_JOB=e2e", "GITHUB_RUN_ID=7", "GITHUB_REPOSITORY=acme/shop", "GITHUB_WORKFLOW=Checks",
		"GITHUB_STEP_SUMMARY=" + stepSummary,
	}, nil, "shop.spec")
	h.Equal(t, "the exit code", run.Wait(), 1)
	job := labelled(t, b, "e2e #7")
	h.Equal(t, "the job", fmt.Sprint(job.GetState(), " ", job.GetLabels()["repository"], " ", job.GetLabels()["workflow"]),
		"JOB_STATE_FAILED acme/shop Checks")

	address, failedRequest := b.URL("/#/jobs/"+job.GetId()), "GET "+site.URL+"/broken: 502 Bad Gateway"
	h.Contains(t, "the closing lines", run.Stderr(), "1 failed, 1 flaky, 1 passed, 1 skipped",
		`failed: cart › pays <b>[now](x)/../\x1b[2J (testdata/shop/shop.spec.js:14)`,
		"flaky: wobbles", "Error: it still holds ***", "Error: expect(received).toBe(expected)", failedRequest, address)
	h.Omits(t, "the closing lines", run.Stderr(), "\x1b", "logs in")
	h.Contains(t, "the step summary", read(t, stepSummary), `pays \<b\>\[now\]\(x\)`, "502 Bad Gateway",
		"[Open the job](<"+address+">)")
	h.Contains(t, "the job's table", b.Ctl(t, "job", job.GetId()).Succeeds(), "failed (1)", "logs in", failedRequest)
	h.Contains(t, "a search", b.Ctl(t, "jobs", "ACME/shop", "failed").Succeeds(), job.GetId(), "1 failed, 1 flaky")
	h.Omits(t, "another search", b.Ctl(t, "jobs", "acme/shop", "lost").Succeeds(), job.GetId())

	tests, err := pb.NewJobServiceClient(b.Conn).ListTests(h.Context(t), &pb.ListTestsRequest{JobId: job.GetId()})
	h.Check(t, err)
	var got []string
	for _, test := range tests.GetTests() {
		for _, attempt := range test.GetAttempts() {
			line := fmt.Sprint(test.GetOutcome(), " ", attempt.GetNumber(), " ", attempt.GetOutcome())
			if id := attempt.GetEvidenceId(); id != "" {
				dir := t.TempDir()
				b.Ctl(t, "evidence", "get", id, "--out", dir).Succeeds()
				line += fmt.Sprint(" ", logged(t, dir), pictured(t, dir))
			}
			got = append(got, strings.ReplaceAll(line, "TEST_OUTCOME_", ""))
		}
	}
	h.Equal(t, "the attempts", got, []string{
		"FAILED 1 FAILED [inside-pays] [red]", "FAILED 2 FAILED [inside-pays] [red]",
		"FLAKY 1 FAILED [inside-wobbles] [blue]", "FLAKY 2 PASSED", "PASSED 1 PASSED", "SKIPPED 1 SKIPPED",
	})
	h.Contains(t, "the whole error", tests.GetTests()[0].GetAttempts()[0].GetError(), `Received: "***"`)
	h.Equal(t, "the pieces of evidence", len(evidenceOf(t, b, job)), 3)
}

// testConnected has a suite that connects to the URL, passes in the end, and asks for videos.
func testConnected(t *testing.T, b *h.Broker, site h.Site) {
	fixtures, err := filepath.Abs("../../examples/playwright-test/fixtures.js")
	h.Check(t, err)
	dir := t.TempDir()
	run := runSuite(t, b, site, []string{"FIXTURES=" + fixtures}, []string{"--evidence-dir", dir, "--video"}, "-g",
		"logs in|wobbles|tidies")
	run.Succeeds()
	h.Equal(t, "the folders", namesIn(dir), []string{"shop-wobbles-attempt-1", "teardown-tidies-up-attempt-1"})
	late := h.Entries(dir)[1]
	h.Equal(t, "a test that was passing as its page closed", fmt.Sprint(logged(t, late), pictured(t, late)),
		"[inside-tidies] []")
	dir = h.Entries(dir)[0]
	h.Contains(t, "the closing lines", run.Stderr(), "the job passed: 2 flaky, 1 passed", dir)
	h.Equal(t, "the console", logged(t, dir), []string{"inside-wobbles"})
	h.Omits(t, "the requests", read(t, dir, "network.har"), "/lime")
	pixels, err := exec.Command("ffmpeg", "-loglevel", "error", "-i", filepath.Join(dir, "video.webm"), "-vf", "crop=2:2",
		"-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-").Output()
	h.Check(t, err)
	shown := map[string]bool{}
	for frame := range slices.Chunk(pixels, 12) {
		shown[colourOf(frame[0], frame[1], frame[2])] = true
	}
	h.Equal(t, "whether the video shows its own test, and the one before", []bool{shown["blue"], shown["lime"]},
		[]bool{true, false})
}

func testOtherRunner(t *testing.T, b *h.Broker, site h.Site) {
	dir := t.TempDir()
	run := b.Ctl(t, "run", "--evidence-dir", dir, "--", "node", "testdata/shared.js", site.URL)
	run.Fails("1 failed, 2 passed", "failed: second", "it is red")
	h.Equal(t, "the folders", namesIn(dir), []string{"second-attempt-1"})
	h.Equal(t, "what it holds", fmt.Sprint(logged(t, h.Entries(dir)[0]), pictured(t, h.Entries(dir)[0])),
		"[inside-second] [red]")
}

func testNoMarks(t *testing.T, b *h.Broker, site h.Site) {
	dir := t.TempDir()
	run := idle(t, b, "unmarked", "--evidence-dir", dir)
	cdp := h.Dial(t, urlOf(run))
	for _, colour := range []string{"lime", "red", "blue"} {
		context := cdp.NewContext()
		page := cdp.OpenIn(context, site.URL+"/"+colour)
		page.Eval(`console.log('inside-` + colour + `')`)
		if colour == "red" {
			page.Eval(`console.error('no stock')`)
		}
		cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": context})
	}
	run.Signal(syscall.SIGTERM)
	run.Fails("a context at "+site.URL+"/red\n", "in the browser: no stock")
	var got []string
	for _, folder := range h.Entries(dir) {
		got = append(got, fmt.Sprint(logged(t, folder), pictured(t, folder)))
	}
	h.Equal(t, "the folders in order", got, []string{"[inside-red] [red]", "[inside-blue] [blue]", "[inside-lime] [lime]"})
}

// testMarksAtOnce has tests that share a lease at the same time, and whose runner is then killed.
func testMarksAtOnce(t *testing.T, b *h.Broker, site h.Site) {
	run := idle(t, b, "at once", "--evidence", "on-failure")
	cdp := h.Dial(t, urlOf(run))
	good, bad := cdp.OpenIn(cdp.NewContext(), site.URL+"/lime"), cdp.OpenIn(cdp.NewContext(), site.URL+"/red")
	bad.Eval(`console.log('inside-bad')`)
	good.Eval(`console.log('inside-good')`)
	h.Refused(t, "a mark with a typo", bad.Err("Browser.getVersion", mark("bad", "broken")), "none of passed, failed")
	h.Refused(t, "a mark without a title", bad.Err("Browser.getVersion", mark("", "failed")), "needs a title")
	h.Refused(t, "a long title", bad.Err("Browser.getVersion", mark(strings.Repeat("x", 1025), "failed")), "1024 bytes")
	bad.Call("Browser.getVersion", mark("bad", "failed"))
	good.Call("Browser.getVersion", mark("good", "passed"))
	job := labelled(t, b, "at once")
	h.Equal(t, "the job of the lease",
		slices.ContainsFunc(b.Leases(t), func(l *pb.Lease) bool { return l.GetOptions().GetJobId() == job.GetId() }), true)

	kept, dir := evidenceOf(t, b, job), t.TempDir()
	h.Equal(t, "the pieces of evidence while the job runs", len(kept), 1)
	b.Ctl(t, "evidence", "get", kept[0].GetId(), "--out", dir).Succeeds()
	h.Equal(t, "what it holds", fmt.Sprint(logged(t, dir), pictured(t, dir)), "[inside-bad] [red]")

	// What a page shows as a passing test closes it is not worth a screenshot.
	cdp.Call("Browser.getVersion", mark("late", "passing"))
	cdp.Call("Target.closeTarget", h.P{"targetId": good.TargetID})
	cdp.Call("Browser.getVersion", mark("late", "failed"))
	late := t.TempDir()
	b.Ctl(t, "evidence", "get", evidenceOf(t, b, job)[0].GetId(), "--out", late).Succeeds()
	h.Equal(t, "the pictures of a test that was passing", pictured(t, late), []string{"red"})

	cdp.Call("Browser.close", nil)
	run.KillGroup()
	counts := awaitState(t, b, "at once", pb.JobState_JOB_STATE_LOST).GetTests()
	h.Equal(t, "the tests of the lost job", []int32{counts.GetFailed(), counts.GetPassed()}, []int32{2, 1})
}
