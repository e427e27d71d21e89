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
		"CB523B9B265A09D95081D0956C1BFD2D": {Source: "http://127.0.0.1:40399", Opened: time.Date(2027, 1, 1, 5, 47, 57, 946812942, time.UTC)},
	})
	h.Check(t, journal.Close())
}
