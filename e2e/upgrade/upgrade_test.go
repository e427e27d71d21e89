// Package upgrade_test opens what released brokers stored. Each folder in testdata was written by the commit that it
// is named after, and must never change.
package upgrade_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/broker/ownership"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

const firstFormats = "testdata/bcd25cb"

func copyOf(t *testing.T, sample string) string {
	dir := h.TempDir(t)
	h.Check(t, os.CopyFS(dir, os.DirFS(sample)))
	return dir
}

func read(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	h.Check(t, err)
	return string(data)
}

func TestFirstTokensProfilesAndEvidence(t *testing.T) {
	state := copyOf(t, firstFormats)
	flags := []string{"--tokens-file", filepath.Join(state, "tokens.yaml"), "--max-evidence-age", "876000h"}
	broker := h.BrokerOptions{StateDir: state, Flags: flags}.Start(t)
	broker.CtlEnv = []string{"BROKER_TOKEN=" + strings.TrimSpace(read(t, state, "token"))}

	exported := strings.Join(strings.Fields(broker.Ctl(t, "profile", "export", "Admin").Succeeds()), "")
	h.Contains(t, "the profile", exported, `"origin":"http://127.0.0.1:33611"`, `[{"name":"theme","value":"dark"}]`)
	page := broker.CtlLease(t, "--profile", "Admin").Connect().Open(h.NewSite(t, nil).URL)
	h.Equal(t, "its cookie in a page", page.Eval("document.cookie"), "sid=first-format")

	const id = "upgl67niixn5"
	h.Contains(t, "the list of evidence", broker.Ctl(t, "evidence", "list").Succeeds(), id, "released", "ci-1")
	out := filepath.Join(h.TempDir(t), id)
	broker.Ctl(t, "evidence", "get", id, "--out", out).Succeeds()
	stored := h.Entries(filepath.Join(firstFormats, "data/evidence/web", id))
	h.Equal(t, "the number of its files", len(h.Entries(out)), 5)
	for _, file := range stored {
		h.Equal(t, file, read(t, out, filepath.Base(file)), read(t, file))
	}
}

func TestFirstFileOfBorrowedTabs(t *testing.T) {
	journal, err := ownership.OpenJournal(filepath.Join(copyOf(t, firstFormats), "ledger.db"), slog.Default())
	h.Check(t, err)
	h.Equal(t, "the tabs", journal.Tabs(), map[string]ownership.Tab{
		"CB523B9B265A09D95081D0956C1BFD2D": {Source: "http://127.0.0.1:40399",
			Opened: time.Date(2027, 1, 1, 5, 47, 57, 946812942, time.UTC)},
	})
	h.Check(t, journal.Close())
}

func TestFirstJobsUsageAndEvidenceByTest(t *testing.T) {
	state := copyOf(t, "testdata/677e9f9")
	// Usage is kept for 400 days, by the date in a file's name.
	usage := h.Entries(state + "/data/usage")[0]
	h.Check(t, os.Rename(usage, strings.Replace(usage, "2027-01-02", time.Now().UTC().Format(time.DateOnly), 1)))
	broker := h.BrokerOptions{StateDir: state}.Start(t)
	prints := func(words ...string) string {
		return strings.Join(strings.Fields(broker.Ctl(t, words...).Succeeds()), " ")
	}

	const job, evidence = "cbo7og343uby", "dlyb5rmuhinc-t1"
	h.Contains(t, "the jobs", prints("jobs"), job, "nightly", "1 flaky, 1 passed")
	h.Contains(t, "the job", prints("job", job, "-o", "json"), "wobbles", "the first try fails",
		"502 Bad Gateway", evidence)
	h.Contains(t, "the history", prints("tests", "--flaky", "--since", "2027-01-01", "-o", "json"), `"title": "wobbles"`)
	h.Contains(t, "the usage", prints("usage", "--by", "repository", "--since", "2027-01-01", "-o", "json"),
		`"repository": "shop"`, `"leaseSeconds": 1.096`)
	out := filepath.Join(h.TempDir(t), evidence)
	broker.Ctl(t, "evidence", "get", evidence, "--out", out).Succeeds()
	for _, file := range h.Entries("testdata/677e9f9/data/evidence/default/" + evidence) {
		h.Equal(t, file, read(t, out, filepath.Base(file)), read(t, file))
	}
}
