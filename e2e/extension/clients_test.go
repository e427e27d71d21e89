package extension_test

import (
	"archive/zip"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func testPlaywright(t *testing.T, w *world) {
	trace := filepath.Join(t.TempDir(), "trace.zip")
	h.Node(t, "testdata/playwright.js", w.CtlLease(t, "--borrow").CDPURL, w.site.URL, trace).Succeeds()

	archive, err := zip.OpenReader(trace)
	h.Check(t, err)
	defer archive.Close()
	var names []string
	for _, file := range archive.File {
		names = append(names, file.Name)
	}
	h.Contains(t, "the trace's files", strings.Join(names, " "), "trace.trace", "trace.network", ".jpeg")
}

func testPuppeteer(t *testing.T, w *world) {
	worker := h.Node(t, "testdata/puppeteer.js", w.CtlLease(t, "--borrow").CDPURL, w.site.URL)
	worker.AwaitStdout("tracing")
	owners := w.owner.Open(w.site.CrossURL + "/owners-secret")
	owners.Eval(`performance.mark("owners-secret"); fetch("/owners-secret").then(() => 0)`)
	w.owner.Call("Target.closeTarget", h.P{"targetId": owners.TargetID})
	w.ownerTab.Eval(`performance.mark("owners-secret"); localStorage.browsed = true`)
	worker.Succeeds()
}
