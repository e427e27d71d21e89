// Package examples_test runs everything in examples/ as its README says.
package examples_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

func TestExamples(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t), h.NewSite(t, nil)
	ctl, generated := h.Binary(t, "brokerctl"), h.TempDir(t)
	python := h.Path(t, ".tools/python/bin/python")
	if _, err := os.Stat(python); err != nil {
		t.Fatalf("this test needs `make python`: %v", err)
	}
	start := func(t *testing.T, command ...string) *h.Process {
		return h.Command{Path: command[0], Args: command[1:], Dir: h.Path(t), Env: []string{
			"BROKER_ADDR=" + broker.Addr, "PYTHON=" + python, "PYTHONPATH=" + generated,
		}}.Start(t)
	}
	start(t, h.Path(t, "examples/grpc-python/generate.sh"), generated).Succeeds()

	for name, command := range map[string][]string{
		"chromedp":    {"go", "run", h.RaceFlag(), "./examples/chromedp"},
		"puppeteer":   {ctl, "run", "--", "node", "examples/puppeteer/title.js"},
		"grpc-node":   {"node", "examples/grpc-node/worker.js"},
		"grpc-python": {python, "examples/grpc-python/worker.py"},
	} {
		t.Run(name, func(t *testing.T) {
			h.Equal(t, "the title", start(t, append(command, site.URL)...).Succeeds(), "form")
		})
	}
	t.Run("playwright-test", func(t *testing.T) {
		out := start(t, ctl, "run", "--", "node_modules/.bin/playwright", "test", "-c", "examples/playwright-test",
			"--output", h.TempDir(t)).Succeeds()
		h.Contains(t, "the report", out, "3 passed")
	})

	broker.AwaitLeases(t, 0)
	h.Equal(t, "leases that ended cleanly",
		broker.Metric(t, `leases_ended_total{reason="released"}`), broker.Metric(t, "leases_granted_total"))
}

func TestDemo(t *testing.T) {
	t.Parallel()
	temp := h.TempDir(t)
	out := h.Command{
		Path: "node",
		Args: []string{h.Path(t, "examples/demo/demo.js"), filepath.Dir(h.Binary(t, "broker"))},
		Env:  []string{"TMPDIR=" + temp},
	}.Start(t).Succeeds()
	before, after, _ := strings.Cut(out, "SIGKILL")
	h.Contains(t, "before the kill", before, "green has 1", "amber has 1")
	h.Contains(t, "after the kill", after, "red has 2", "blue has 2", "amber has 2", "browser is closed")
	h.Omits(t, "after the kill", after, "green")
	h.Equal(t, "temporary files", h.Entries(temp), []string{})
}
