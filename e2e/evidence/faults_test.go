package evidence_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// TestBorrowed also has the cases that need a broker of their own, since they lose its browser or its disk.
func TestBorrowed(t *testing.T) {
	t.Parallel()
	upstream, site := h.AttachedShell.Prepare(t), newSite(t, nil)
	ffmpeg := filepath.Join(h.TempDir(t), "ffmpeg")
	w := newWorld(t, upstream, "--allow-borrow", "--ffmpeg-path", ffmpeg)
	owner := h.Dial(t, upstream.OwnerURL)

	t.Run("OwnTabsOnly", func(t *testing.T) {
		options := always()
		options.Borrow = true
		owners := logIn(owner, site)
		hold := w.Lease(t, options)
		hold.Connect().Open(site.URL + "/lime").Eval(`console.log('borrower')`)
		owners.Eval(`console.log('owner'); fetch('/echo/owner').then(response => response.text())`)
		owner.Open(site.URL + "/blue?owner")
		h.Omits(t, "the report", w.Ctl(t, "inspect", hold.ID()).Succeeds(), "owner", "/red")
		left := w.release(t, hold)
		h.Equal(t, "the files", left.names(),
			[]string{"console.log", "events.log", "evidence.json", "network.har", "page-1.jpg"})
		h.Equal(t, "the screenshot", colourOf(t, left.text("page-1.jpg")), "lime")
		h.Equal(t, "the owner's cookie", left.entry("/lime").Request.Cookies, []pair{{"id", "***"}})
		h.Contains(t, "the console", left.text("console.log"), "borrower")
		h.Omits(t, "the evidence", left.text("console.log")+left.text("events.log")+left.text("network.har"), "owner", secret)
	})

	t.Run("BadFFmpeg", func(t *testing.T) {
		w.Ctl(t, "lease", "--evidence", "always", "--video").Fails("needs ffmpeg", "--ffmpeg-path")
		h.Check(t, os.WriteFile(ffmpeg, []byte("#!/bin/sh\necho no such encoder >&2; exit 1\n"), 0o700))
		options := always()
		options.Evidence.Video = true
		hold := w.Lease(t, options)
		hold.Connect().Open(site.URL + "/red")
		left := w.release(t, hold)
		h.Contains(t, "the manifest", left.text("evidence.json"), "there is no video", "no such encoder", "page-1.jpg")
	})

	t.Run("NoDisk", func(t *testing.T) {
		tenant := filepath.Join(w.dataDir, "evidence", "default")
		h.Check(t, os.RemoveAll(tenant))
		h.Check(t, os.MkdirAll(filepath.Dir(tenant), 0o700))
		h.Check(t, os.WriteFile(tenant, nil, 0o600))
		defer os.Remove(tenant)
		holder := w.CtlLease(t, "--evidence", "always")
		h.Equal(t, "the page", holder.Connect().Open(site.URL+"/red").Title(), "red")
		holder.Signal(syscall.SIGTERM)
		holder.Succeeds()
		get := w.Ctl(t, "evidence", "get", holder.ID)
		get.Fails("could not store", "not a directory")
		h.Omits(t, "the refusal", get.Stderr(), w.dataDir)
		w.AwaitStderr("evidence was not stored")
	})

	t.Run("LostBrowser", func(t *testing.T) {
		hold := w.Lease(t, always())
		hold.Connect().Open(site.URL + "/red").Eval(`console.log('before the crash')`)
		h.Until(t, "the console line", func() bool {
			report, err := w.sdk.Inspect(h.Context(t), hold.ID(), 0)
			return err == nil && strings.Contains(report.String(), "before the crash")
		})
		owner.Send("Browser.close", nil)
		hold.End()
		left := w.fetch(t, hold.ID())
		h.Contains(t, "the evidence", left.text("console.log")+left.text("evidence.json"), "before the crash", "browser_lost",
			"no screenshot")
	})
}
