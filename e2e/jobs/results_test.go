package jobs_test

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// testsOf has a job's tests by the last part of their titles.
func testsOf(t *testing.T, b *h.Broker, name string) map[string]*pb.Test {
	t.Helper()
	request := &pb.ListTestsRequest{JobId: labelled(t, b, name).GetId()}
	list, err := pb.NewJobServiceClient(b.Conn).ListTests(h.Context(t), request)
	h.Check(t, err)
	tests := map[string]*pb.Test{}
	for _, test := range list.GetTests() {
		tests[path.Base(strings.ReplaceAll(test.GetTitle(), " › ", "/"))] = test
	}
	return tests
}

// suite is one of Playwright's JSON report.
type suite struct {
	Suites []suite
	Specs  []struct {
		Title string
		Tests []struct{ Status string }
	}
}

func (s suite) outcomes(into map[string]string) map[string]string {
	ours := map[string]string{"expected": "PASSED", "unexpected": "FAILED", "flaky": "FLAKY", "skipped": "SKIPPED"}
	for _, spec := range s.Specs {
		into[spec.Title] = "TEST_OUTCOME_" + ours[spec.Tests[0].Status]
	}
	for _, inner := range s.Suites {
		inner.outcomes(into)
	}
	return into
}

func TestResultsAreTheRunnersOwn(t *testing.T) {
	t.Parallel()
	b, site := h.StartBroker(t), newSite(t)
	run := func(name string, arguments ...string) (results string, p *h.Process) {
		results = h.TempDir(t) + "/results"
		flags := []string{"run", "--job", name, "--label", "repository=shop"}
		command := b.CtlCommand(slices.Concat(flags, arguments)...)
		command.Env = append(command.Env, "SITE="+site.URL, "RESULTS="+results, "PYTHONDONTWRITEBYTECODE=1",
			"SE_OFFLINE=true", "SE_AVOID_STATS=true", "SE_MANAGER_PATH="+h.Path(t, ".tools/python/bin/selenium-manager"))
		return results, command.Start(t)
	}
	playwright := []string{"--", "node", "../../node_modules/@playwright/test/cli.js", "test", "-c", "testdata/results"}

	t.Run("Playwright Test", func(t *testing.T) {
		results, p := run("outcomes", append(playwright, "outcomes")...)
		p.Fails("fails and is then skipped")
		var report suite
		h.Check(t, json.Unmarshal([]byte(read(t, results+".json")), &report))
		tests, got := testsOf(t, b, "outcomes"), map[string]string{}
		for title, test := range tests {
			got[title] = test.GetOutcome().String()
		}
		h.Equal(t, "the outcomes", got, report.outcomes(map[string]string{}))
		h.Contains(t, "a skip", tests["is skipped"].String(), "no stock today")
		h.Contains(t, "a test without a page", tests["has no page"].String(), `total\": 6`, ".toEqual({ total: 6 })")

		for _, kept := range evidenceOf(t, b, labelled(t, b, "outcomes")) {
			b.Ctl(t, "evidence", "delete", kept.GetId()).Succeeds()
		}
		cause := testsOf(t, b, "outcomes")["meets two errors"].GetAttempts()[0].GetPageError()
		h.Contains(t, "the cause, once the evidence has gone", cause, "502 Bad Gateway")
	})
	t.Run("a suite that does not load", func(t *testing.T) {
		_, p := run("loading", append(playwright, "loading")...)
		p.Fails("the fixtures are missing")
		h.Contains(t, "its record", b.Ctl(t, "job", labelled(t, b, "loading").GetId()).Succeeds(), "fixtures are missing")
	})
	t.Run("pytest with Selenium", func(t *testing.T) {
		dir := h.TempDir(t)
		_, p := run("pytest", "--evidence-dir", dir, "--",
			h.Path(t, ".tools/python/bin/pytest"), "-p", "no:cacheprovider", "testdata/test_shop.py")
		p.Fails("1 failed, 1 passed, 1 skipped", "test_pays", "assert 502 == 200", "502 Bad Gateway")
		h.Equal(t, "the folders", len(h.Entries(dir)), 1)
		kept := h.Entries(dir)[0]
		h.Equal(t, "what it holds", fmt.Sprint(logged(t, kept), pictured(t, kept)), "[inside-pays] [red]")
	})
	t.Run("history", func(t *testing.T) {
		for i, body := range []string{"", "<failure/></testcase><testcase name='wobbles'>", ""} {
			report := h.TempDir(t) + "/report.xml"
			write := fmt.Sprintf(`echo "<testsuite><testcase name='wobbles'>%s</testcase></testsuite>" >%s`, body, report)
			_, p := run(fmt.Sprint("junit ", i), "--junit", report, "--", "sh", "-c", write)
			p.Succeeds()
		}
		var list struct {
			Tests []struct {
				Title, Repository string
				Runs, FlakyRuns   int
			}
		}
		printed := b.Ctl(t, "tests", "--flaky", "-o", "json", "wobbles").Succeeds()
		h.Check(t, json.Unmarshal([]byte(printed), &list))
		h.Equal(t, "the flaky tests", fmt.Sprint(list.Tests), "[{wobbles shop 3 1}]")
		h.Contains(t, "usage", b.Ctl(t, "usage", "--since", "30d", "--by", "repository").Succeeds(), "shop")
	})
}
