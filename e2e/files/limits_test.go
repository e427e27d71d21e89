package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestLimits(t *testing.T) {
	t.Parallel()
	w := &world{site: newSite(t)}
	w.Broker = h.StartBroker(t, "--max-file-size", "1MiB", "--max-staged-size", "2.5MiB")
	holder, dir := w.CtlLease(t), h.TempDir(t)
	client := holder.Connect()
	page := w.open(t, client)
	fits, large := write(t, dir, "fits", noise[:1<<20]), write(t, dir, "large", noise[:1<<20+1])
	small := write(t, dir, "small", []byte("small"))

	h.Refused(t, "a large upload", page.uploadErr("many", fits, large), large, "1.0 MiB", "--max-file-size")
	h.Equal(t, "what is staged after it", w.staged(), map[string]string{})
	downloads := page.saveIn("allow")
	h.Equal(t, "an endless download", page.download(`location = "/noise?size=2000000&endless"`), "canceled")
	h.Contains(t, "the worker's stderr", holder.AwaitStderr(`.*"noise" was cancelled.*`), "1.0 MiB", "--max-file-size")
	h.Equal(t, "a large download", page.download(`location = "/noise?size=1048577"`), "canceled")
	h.Equal(t, "the downloads", contents(downloads), map[string]string{})
	for range 3 {
		h.Equal(t, "a download that fits", page.download(`location = "/noise?size=1048576"`), "completed")
	}

	other := w.open(t, client)
	other.upload("many", fits, write(t, dir, "second", noise[:1<<20]))
	h.Refused(t, "an upload past the lease's limit", page.uploadErr("many", fits), "--max-staged-size")
	h.Equal(t, "a download past it", page.download(`location = "/noise?size=1048576"`), "canceled")
	holder.AwaitStderr("was cancelled.*--max-staged-size")
	w.open(t, w.CtlLease(t).Connect()).upload("many", fits) // another lease has its own room
	client.Call("Target.disposeBrowserContext", h.P{"browserContextId": other.context})
	page.upload("many", fits)

	// A limit on the size of files makes writes fail half way, as a full disk does.
	for _, pid := range []int{w.PID(), holder.PID()} {
		h.Check(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 200_000, Max: 200_000}, nil))
	}
	err := page.uploadErr("many", fits)
	h.Refused(t, "an upload that the broker cannot write", err, "the broker's staging folder", "file too large")
	h.Omits(t, "its error", fmt.Sprint(err), w.Options.StateDir)
	h.Contains(t, "the next upload", page.upload("many", small), "small   5,")
	downloads = page.saveIn("allow")
	h.Equal(t, "a download that the worker cannot write", page.download(`location = "/noise?size=500000"`), "canceled")
	holder.AwaitStderr("was cancelled.*file too large")
	h.Equal(t, "the next download", page.download("link.click()"), "completed")
	h.Equal(t, "the downloads", contents(downloads), map[string]string{"a.txt": "name=a.txt"})
}

// TestBrowserElsewhere attaches on loopback to a browser that has a disk of its own, as one in a container has.
func TestBrowserElsewhere(t *testing.T) {
	t.Parallel()
	stateDir, wrapper := h.TempDir(t), filepath.Join(h.TempDir(t), "browser")
	h.Check(t, os.WriteFile(wrapper, fmt.Appendf(nil, `#!/bin/sh
exec unshare --mount --map-root-user sh -c 'mount -t tmpfs disk "$0" && exec "$@" --no-sandbox' '%s' '%s' "$@"
`, stateDir, testbrowser.HeadlessShell(t)), 0o700))
	chrome := testbrowser.StartChrome(t, testbrowser.Options{Binary: wrapper})
	owner := h.Dial(t, chrome.URL)
	pages := owner.Pages()
	w := &world{site: newSite(t)}
	w.Broker = h.BrokerOptions{StateDir: stateDir, Flags: []string{"--attach", chrome.URL}}.Start(t)
	h.Equal(t, "the capability", w.Status(t).GetBrowsers()[0].GetCapabilities().GetFiles(), false)
	h.Equal(t, "the owner's pages after the probe", owner.Pages(), pages)
	h.Equal(t, "the contexts after it", len(owner.Contexts()), 0)

	holder := w.CtlLease(t)
	page := w.open(t, holder.Connect())
	h.Refused(t, "an upload", page.uploadErr("many", wrapper), "does not see the broker's disk", "--staging-dir")
	page.saveIn("allow")
	h.Equal(t, "a download", page.download("link.click()"), "canceled")
	holder.AwaitStderr(`"a.txt" was cancelled: the browser does not see the broker's disk`)

	shared := h.StartBroker(t, "--attach", chrome.URL, "--staging-dir", h.TempDir(t))
	h.Contains(t, "an upload by a shared folder",
		w.open(t, shared.CtlLease(t).Connect()).upload("many", wrapper), "browser")
}
