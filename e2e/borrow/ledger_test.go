package borrow_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestPermissionAndLedgerFile(t *testing.T) {
	t.Parallel()
	site, upstream := h.NewSite(t, nil), h.AttachedShell.Prepare(t)
	upstream.Start(t, h.BrokerOptions{}).Ctl(t, "lease", "--borrow").Fails("--allow-borrow")

	first := upstream.Start(t, h.BrokerOptions{Flags: []string{"--allow-borrow"}})
	page := first.Lease(t, borrow).Connect().Open(site.URL)
	again := h.BrokerOptions{Flags: first.Options.Flags, StateDir: first.Options.StateDir}
	ledger := filepath.Join(again.StateDir, "ledger.db")
	again.Spawn(t).Fails(ledger, "another broker")
	h.Equal(t, "the first broker's tab", page.Title(), "form")
	first.Kill()

	sound, err := os.ReadFile(ledger)
	h.Check(t, err)
	const header = 2 * 4096 // bbolt's two meta pages
	for name, damaged := range map[string][]byte{
		"text":        []byte("not a database\n"),
		"cut short":   sound[:header+100],
		"overwritten": append(bytes.Clone(sound[:header]), bytes.Repeat([]byte{0xa5}, len(sound)-header)...),
	} {
		h.Check(t, os.WriteFile(ledger, damaged, 0o600))
		again.Spawn(t).Fails(ledger, "damaged")
		after, err := os.ReadFile(ledger)
		h.Check(t, err)
		h.Equal(t, name+": the file is unchanged", bytes.Equal(after, damaged), true)
	}
}
