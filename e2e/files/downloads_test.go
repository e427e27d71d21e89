package files_test

import (
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// testDownloads does not enable the Page domain, so the broker must find each frame's lease by itself.
func testDownloads(t *testing.T, w *world) {
	holder := w.CtlLease(t)
	scripts := []string{
		`link.click()`,
		`location = "/get?name=a.txt&again"`,
		`location = "` + noiseURL + `"`,
		`location = "/noise?size=0"; 0`,
		`location = "/get?name=" + encodeURIComponent(encodeURIComponent("../../.日本:*.txt"))`,
		`location = "/get?name=" + "n".repeat(300)`,
		`save("data:text/csv,a,b", "")`,
		`save(URL.createObjectURL(new Blob(["blob"])), "/etc/blob.txt")`,
		`void open("/get?name=popup.txt")`,
		`frame("/").then(() => frames[0].save("/get?name=frame.txt", ""))`,
		`frame("` + w.site.CrossURL + `").then(() => frames[1].postMessage('save("/get?name=cross.txt", "")', "*"))`,
	}
	run := func(p tab) (outcomes []string, files map[string]string) {
		dir := p.saveIn("allow")
		for _, script := range scripts {
			end := p.end(p.begin(script))
			outcome := end.Get("state").Str()
			if path := end.Get("filePath"); !path.Nil() {
				name := strings.TrimPrefix(path.Str(), dir+"/")
				outcome += " " + name + " " + contents(dir)[name]
			}
			outcomes = append(outcomes, outcome)
		}
		return outcomes, contents(filepath.Dir(filepath.Dir(dir)))
	}
	leased := w.open(t, holder.Connect())
	outcomes, files := run(leased)
	wantOutcomes, wantFiles := run(w.open(t, h.Dial(t, w.privateURL)))
	h.Equal(t, "the outcomes", outcomes, wantOutcomes)
	h.Equal(t, "the files", files, wantFiles)
	h.Equal(t, "how many were saved", len(files), len(scripts)-3) // two replace others, and one name is too long
	holder.AwaitStderr(`the download "nnn.* was cancelled: .*file name too long`)
	h.Omits(t, "the events", leased.client.Transcript(), w.Options.StateDir)

	// The page answers no question about its frames while it is busy.
	dir := leased.saveIn("allowAndName")
	guid := leased.begin(`frames[0].location = "/get?name=late"; setTimeout(() => { for (;;); }, 20)`)
	h.Equal(t, "a download from a busy page", leased.end(guid).Get("filePath").Str(), filepath.Join(dir, guid))
	h.Equal(t, "the file", contents(dir), map[string]string{guid: "name=late"})
	h.Equal(t, "what is staged after the downloads", w.staged(), map[string]string{})

	denied := w.open(t, leased.client)
	h.Equal(t, "a download without a folder", denied.download("link.click()"), "canceled")
	holder.AwaitStderr(`"a.txt" was cancelled: the client has named no folder`)
	denied.saveIn("deny")
	h.Equal(t, "a denied one", denied.download(`frame("/").then(() => frames[0].link.click())`), "canceled")
}

// testDownloadFolder has the second lease reuse the context of the first.
func testDownloadFolder(t *testing.T, w *world) {
	for _, reused := range []bool{false, true} {
		dir := h.TempDir(t)
		lease := acquire(t, w.Addr, client.LeaseOptions{DownloadFolder: dir, Reuse: "downloads"})
		h.Equal(t, "reused", lease.Grant().GetReused(), reused)
		url, err := lease.Listen()
		h.Check(t, err)
		cdp := h.Dial(t, url)
		names := func() []string { return slices.Sorted(maps.Keys(contents(dir))) }

		cdp.Open(w.site.URL).Eval("link.click()")
		h.UntilEqual(t, "the files from the default context", names, []string{"a.txt"})
		extra := w.open(t, cdp)
		for _, step := range [][2]string{{"deny", "canceled"}, {"default", "completed"}} {
			cdp.Call("Browser.setDownloadBehavior",
				h.P{"behavior": step[0], "browserContextId": extra.context, "eventsEnabled": true})
			h.Equal(t, "a download with the behaviour "+step[0], extra.download("link.click()"), step[1])
		}
		h.Equal(t, "the files", names(), []string{"a (1).txt", "a.txt"})
		h.Check(t, lease.Release(h.Context(t)))
	}
}

func testUnderWay(t *testing.T, w *world) {
	for _, cdp := range []*h.CDP{h.Dial(t, w.privateURL), w.CtlLease(t).Connect()} {
		rest := make(chan struct{})
		slow := h.NewSite(t, h.Routes{"/slow": http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			out.Header().Set("Content-Disposition", "attachment; filename=slow.txt")
			_, _ = out.Write(make([]byte, 64<<10))
			_ = http.NewResponseController(out).Flush()
			wait.On(r.Context(), rest)
		})})
		page := w.open(t, cdp)
		dir := page.saveIn("allow")
		endings := func() (all []string) {
			for _, path := range h.Entries(dir) {
				all = append(all, filepath.Ext(path))
			}
			return all
		}
		guid := page.begin(`location = "` + slow.URL + `/slow"`)
		h.UntilEqual(t, "the folder during a download", endings, []string{".crdownload"})
		close(rest)
		page.end(guid)
		h.Equal(t, "the folder after it", endings(), []string{".txt"})
	}
}

func testNoStream(t *testing.T, w *world) {
	hold := w.Lease(t, nil)
	h.Equal(t, "the capability", hold.Grant().GetCapabilities().GetFiles(), false)
	page := w.open(t, hold.Connect())
	h.Refused(t, "an upload", page.uploadErr("many", write(t, h.TempDir(t), "up", nil)), "brokerctl")
	dir := page.saveIn("allow")
	h.Equal(t, "a download", page.download("link.click()"), "canceled")
	h.Equal(t, "the folder", contents(dir), map[string]string{})
	w.AwaitStderr("a.txt.* was cancelled: the lease has no Files stream")
}

func testBorrowed(t *testing.T, w *world) {
	owner, ownersDir := h.Dial(t, w.OwnerURL), h.TempDir(t)
	owner.Call("Browser.setDownloadBehavior", h.P{"behavior": "allow", "downloadPath": ownersDir})
	client := w.CtlLease(t, "--borrow").Connect()
	page := tab{Page: client.Open(w.site.URL), t: t, client: client}
	h.Contains(t, "an upload", page.upload("many", write(t, h.TempDir(t), "up", []byte("12345"))), "up   5,")

	dir := page.saveIn("allowAndName")
	page.Call("Page.enable", nil)
	guid := page.begin("link.click()")
	client.AwaitEvent("Page.downloadProgress", guid, "completed")
	h.Equal(t, "the worker's folder", contents(dir), map[string]string{guid: "name=a.txt"})

	owner.Open(w.site.URL).Eval(`frame("/").then(() => frames[0].save("/get?name=owners.txt", ""))`)
	h.UntilEqual(t, "the owner's folder", func() map[string]string { return contents(ownersDir) },
		map[string]string{"a.txt": "name=a.txt", "owners.txt": "name=owners.txt"})
	h.Omits(t, "the events", client.Transcript(), ownersDir, "owners.txt")
}
