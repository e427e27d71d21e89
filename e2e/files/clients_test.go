package files_test

import (
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/go-rod/rod"

	"github.com/browserbroker/browserbroker/client"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// TestWorkersOnOtherHosts runs two workers that have the same paths on disks which nobody else sees.
func TestWorkersOnOtherHosts(t *testing.T) {
	t.Parallel()
	broker, disk := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t), h.TempDir(t)
	workers := map[string]*h.Process{"playwright": nil, "puppeteer": nil}
	for library := range workers {
		command := broker.CtlCommand("run", "--", "node", "testdata/worker.js", library, disk)
		command.Env = append(command.Env, "TMPDIR="+disk)
		workers[library] = command.Isolated(disk).Start(t)
	}
	for library, worker := range workers {
		h.Equal(t, library, worker.Succeeds(),
			"up.txt  1000000000000 "+library+"\nup.txt tree/sub/up.txt 1000000000000 "+library+"\ndown.txt "+library)
	}
	h.Equal(t, "the same folder on the broker's host", h.Entries(disk), []string{})
}

func testRod(t *testing.T, w *world) {
	url, dir := w.CtlLease(t).CDPURL, h.TempDir(t)
	h.Check(t, rod.Try(func() {
		b := rod.New().Context(h.Context(t)).ControlURL(url).MustConnect()
		page := b.MustPage(w.site.URL).MustWaitLoad()
		page.MustElement("#many").MustSetFiles(write(t, h.TempDir(t), "up.txt", []byte("rod")))
		h.Equal(t, "the upload", page.MustEval("() => many.files[0].text()").Str(), "rod")
		wait := b.WaitDownload(dir)
		page.MustEval("url => save(url, '')", noiseURL)
		guid := wait().GUID
		h.Equal(t, "the download", contents(dir), map[string]string{guid: "noise"})
		b.MustClose()
	}))
}

func testChromedp(t *testing.T, w *world) {
	dir := h.TempDir(t)
	write(t, dir, "up.txt", []byte("chromedp"))
	lease := acquire(t, w.Addr, client.LeaseOptions{Dir: dir})
	h.Equal(t, "the capability", lease.Grant().GetCapabilities().GetFiles(), true)
	ctx, closeTab := lease.Chromedp(h.Context(t))
	defer closeTab()
	h.Check(t, chromedp.Do(ctx, chromedp.Navigate(w.site.URL),
		chromedp.SetUploadFiles(chromedp.ID("many"), []string{"up.txt"})))
	size, err := chromedp.Run(ctx, chromedp.Evaluate[int]("many.files[0].size"))
	h.Check(t, err)
	h.Equal(t, "the upload's size", size, len("chromedp"))

	progress := chromedp.Events(ctx, browser.DownloadProgress)
	_, err = chromedp.Call(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllowAndName, DownloadPath: "out", EventsEnabled: new(true),
	})
	h.Check(t, err)
	h.Check(t, chromedp.Do(ctx, chromedp.Click(chromedp.ID("link"))))
	for event, err := range progress {
		if h.Check(t, err); event.State != browser.DownloadProgressStateInProgress {
			h.Equal(t, "the download", contents(dir+"/out"), map[string]string{event.GUID: "name=a.txt"})
			return
		}
	}
	t.Error("the download did not end")
}
