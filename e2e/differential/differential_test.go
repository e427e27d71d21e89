// Package differential_test runs the same scripts on a local browser and on a lease, and compares all that they report.
//
// For more random sequences, or others:
//
//	go test ./e2e/differential -run Random -first 5000 -sequences 2000 -timeout 1h
package differential_test

import (
	"flag"
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestMain(m *testing.M) { h.Main(m) }

var (
	first     = flag.Int("first", 0, "the seed of the first random sequence")
	sequences = flag.Int("sequences", 20, "how many of them to run")
	library   = flag.String("playwright", "playwright-core", "the package in node_modules that stands for Playwright")
)

// start runs a script on both sides. Each has a disk of its own at the same path, which the broker does not see.
func start(t *testing.T, b *h.Broker, options []string, script string, args ...string) (local, leased *h.Process) {
	t.Helper()
	disk := h.TempDir(t)
	run := func(c h.Command, env ...string) *h.Process {
		c.Args = append(append(c.Args, "node", h.Path(t, "e2e", "differential", "testdata", script)), args...)
		c.Env = append(append(c.Env, "DISK="+disk, "PLAYWRIGHT_PACKAGE="+*library), env...)
		return c.Isolated(disk).Start(t)
	}
	local = run(h.Command{Path: "env"}, "BROWSER="+testbrowser.HeadlessShell(t), "FULL_BROWSER="+testbrowser.Chromium(t))
	return local, run(b.CtlCommand(append([]string{"run"}, options...)...), "PLAYWRIGHT_BROWSERS_PATH="+h.TempDir(t))
}

// compare returns the lease's stderr. A script prints a line for each case: its name, a tab, and what it saw.
func compare(t *testing.T, b *h.Broker, options []string, script string, args ...string) (stderr string) {
	t.Helper()
	local, leased := start(t, b, options, script, args...)
	want, got := strings.Split(local.Succeeds(), "\n"), strings.Split(leased.Succeeds(), "\n")
	if len(got) != len(want) || !strings.Contains(want[0], "\t") {
		t.Fatalf("the lease has %d cases, and the local browser %d, from %q", len(got), len(want), want[0])
	}
	for i := range want {
		if got[i] != want[i] {
			name, _, _ := strings.Cut(want[i], "\t")
			at := 0
			for at < min(len(got[i]), len(want[i])) && got[i][at] == want[i][at] {
				at++
			}
			at = max(0, at-150)
			t.Errorf("%s differs:\nlocal: %.500s\nlease: %.500s", name, want[i][at:], got[i][at:])
		}
	}
	return leased.Stderr()
}

func startBroker(t *testing.T) *h.Broker { return h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t) }

func closed(t *testing.T, b *h.Broker, outcome string) float64 {
	return b.Metric(t, `contexts_closed_total{outcome="`+outcome+`"}`)
}

// outcomes counts the contexts that have been closed, by their outcome.
func outcomes(b *h.Broker) map[string]int {
	counts := map[string]int{}
	_, metrics := h.Get(b.URL("/metrics"))
	for _, match := range outcomeSeries.FindAllStringSubmatch(metrics, -1) {
		counts[match[1]], _ = strconv.Atoi(match[2])
	}
	return counts
}

var outcomeSeries = regexp.MustCompile(`(?m)^browserbroker_contexts_closed_total\{outcome="(\w+)"\} ([1-9]\d*)$`)

func TestRandomSequences(t *testing.T) {
	batch := max(10, *sequences/40)
	b := startBroker(t)
	for seed, end := *first, *first+*sequences; seed < end; seed += batch {
		client := []string{"playwright", "puppeteer"}[seed/batch%2]
		compare(t, b, nil, "random.js", client, fmt.Sprint(seed), fmt.Sprint(min(seed+batch, end)))
	}
	t.Logf("%d sequences, of whose contexts %v were recycled", *sequences, closed(t, b, "recycled"))
}

func TestRandomBurstsLeaveNothing(t *testing.T) {
	b := startBroker(t)
	certificate, key := h.Certificate(t, "localhost", "127.0.0.1")
	const batch = 10
	for seed, end := *first, *first+*sequences; seed < end; seed += batch {
		client := []string{"playwright", "puppeteer"}[seed/batch%2]
		plans := compare(t, b, nil, "bursts.js", certificate, key, client, fmt.Sprint(seed), fmt.Sprint(min(seed+batch, end)))
		if t.Failed() {
			t.Fatalf("the first tests did this:\n%s", plans)
		}
	}
	// The second tests close half of the contexts, and leave nothing.
	got := outcomes(b)
	t.Log(got)
	if got["recycled"] < *sequences*5/4 {
		t.Errorf("few of the first tests' contexts were recycled: %v", got)
	}
}

func TestWhatAPageSees(t *testing.T) {
	b := startBroker(t)
	for _, topic := range []string{"files", "clipboard", "network", "browser"} {
		t.Run(topic, func(t *testing.T) { compare(t, b, nil, "page.js", topic) })
	}
}

func TestAPageThatOpensOnOneOfChromesIsTheLeases(t *testing.T) {
	cdp := h.StartBroker(t).CtlLease(t, "--exclusive", "--browser", "chrome").Connect()
	cdp.Call("Target.createTarget", h.P{"url": "chrome://credits/"})
	h.Until(t, "the page", func() bool { return slices.Contains(cdp.PageURLs(), "chrome://credits/") })
}

func TestTheWorkerIsToldWhatToDo(t *testing.T) {
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	holder := h.StartBroker(t).CtlLease(t)
	page := holder.Connect().Open("about:blank")
	for url, advice := range map[string]string{
		untrusted.URL:       "does not trust a site's certificate",
		"chrome://settings": "take a lease with --exclusive",
	} {
		_ = page.Err("Page.navigate", h.P{"url": url})
		holder.AwaitStderr(advice)
	}
	page.Call("Page.navigate", h.P{"url": "file:///etc/passwd"})
	page.AwaitLoad("file:///etc/passwd")
	page.Eval(`document.body.append(Object.assign(document.createElement("iframe"), {src: "file:///proc/self/environ"}))`)
	holder.AwaitStderr("cannot open file:///proc/self/environ.*--file-root")
}
