// Package files_test checks uploads and downloads against a browser that shares the worker's disk.
package files_test

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// world is what the cases on one backend share.
type world struct {
	*h.Broker
	h.Upstream
	site       h.Site
	privateURL string // a browser of the same kind, without the broker
}

type testCase struct {
	name string
	run  func(*testing.T, *world)
}

func runCases(t *testing.T, w *world, cases ...testCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(t, w) })
	}
	w.AwaitLeases(t, 0)
	h.Equal(t, "what is staged after the leases",
		h.Entries(filepath.Join(w.Options.StateDir, "broker-scratch-*")), []string{})
}

func TestLaunchedShell(t *testing.T) {
	t.Parallel()
	w := &world{site: newSite(t), Upstream: h.LaunchedShell.Prepare(t), privateURL: h.AttachedShell.Prepare(t).OwnerURL}
	w.Broker = w.Start(t, h.BrokerOptions{})
	runCases(t, w,
		testCase{"Uploads", testUploads}, testCase{"Drops", testDrops}, testCase{"Downloads", testDownloads},
		testCase{"RelativePaths", testRelativePaths}, testCase{"NoStream", testNoStream},
		testCase{"DownloadFolder", testDownloadFolder}, testCase{"UnderWay", testUnderWay},
		testCase{"Rod", testRod}, testCase{"Chromedp", testChromedp},
		testCase{"Cuts", testCuts}, testCase{"Closing", testClosing},
	)
}

func TestAttachedChromium(t *testing.T) {
	t.Parallel()
	w := &world{site: newSite(t), Upstream: h.AttachedChromium.Prepare(t)}
	w.Broker, w.privateURL = w.Start(t, h.BrokerOptions{Flags: []string{"--allow-borrow"}}), w.OwnerURL
	runCases(t, w, testCase{"Borrowed", testBorrowed}, testCase{"Drops", testDrops}, testCase{"Downloads", testDownloads})
}

const form = `<!doctype html><body style="height: 400px">
<input id=many type=file multiple><input id=folder type=file webkitdirectory><a id=link href="/get?name=a.txt">get</a>
<script>
async function describe(files) {
  const lines = await Promise.all([...files].map(async file => {
    const content = await file.arrayBuffer().then(data => crypto.subtle.digest("SHA-1", data)).then(
      sum => [file.size, file.lastModified, new Uint8Array(sum).toHex()], error => error.name);
    return [file.name, file.webkitRelativePath, file.type, content].join(" ");
  }));
  return lines.sort().join("\n");
}
function save(href, download) { Object.assign(document.createElement("a"), {href, download}).click() }
function frame(src) {
  return new Promise(onload => document.body.append(Object.assign(document.createElement("iframe"), {src, onload})));
}
onmessage = event => eval(event.data);
</script>`

// noise is the content of large files.
var noise = func() []byte {
	data := make([]byte, 3<<20+17)
	_, _ = rand.Read(data)
	return data
}()

// newSite serves form, and attachments: /get has its query as content, and /noise has size bytes of noise, repeated.
func newSite(t testing.TB) h.Site {
	return h.NewSite(t, h.Routes{
		"/": h.HTML(form),
		"/get": http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Disposition", "attachment; filename*=UTF-8''"+r.URL.Query().Get("name"))
			_, _ = rw.Write([]byte(r.URL.RawQuery))
		}),
		"/noise": http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Type", "application/octet-stream")
			size, _ := strconv.Atoi(r.URL.Query().Get("size"))
			for ; size > 0; size -= len(noise) {
				if _, err := rw.Write(noise[:min(size, len(noise))]); err != nil {
					return
				}
			}
			if r.URL.Query().Has("endless") {
				_ = http.NewResponseController(rw).Flush()
				<-r.Context().Done()
			}
		}),
	})
}

var noiseURL = "/noise?size=" + strconv.Itoa(len(noise))

// tab is a page with the form, in a context of its own.
type tab struct {
	h.Page
	t       testing.TB
	client  *h.CDP
	context string
}

func (w *world) open(t testing.TB, client *h.CDP) tab {
	context := client.Call("Target.createBrowserContext", h.P{"disposeOnDetach": true}).Get("browserContextId").Str()
	return tab{client.OpenIn(context, w.site.URL), t, client, context}
}

func (p tab) startUpload(input string, paths ...string) (wait func() (h.JSON, error)) {
	p.Eval(input + `.value = ""; void (globalThis.changed = new Promise(done => ` + input + `.onchange = done))`)
	id := p.Call("Runtime.evaluate", h.P{"expression": input}).Get("result.objectId").Str()
	return p.Send("DOM.setFileInputFiles", h.P{"objectId": id, "files": paths})
}

func (p tab) uploadErr(input string, paths ...string) error {
	_, err := p.startUpload(input, paths...)()
	return err
}

// upload returns what the page sees.
func (p tab) upload(input string, paths ...string) string {
	p.t.Helper()
	h.Check(p.t, p.uploadErr(input, paths...))
	return p.Eval("changed.then(() => describe(" + input + ".files))")
}

// saveIn sets the context's downloads to a folder that does not exist yet, and returns it.
func (p tab) saveIn(behavior string) string {
	dir := filepath.Join(h.TempDir(p.t), "new", "folder")
	params := h.P{"behavior": behavior, "downloadPath": dir, "eventsEnabled": true}
	if p.context != "" {
		params["browserContextId"] = p.context
	}
	p.client.Call("Browser.setDownloadBehavior", params)
	return dir
}

// begin runs a script, and returns the GUID of the download that it starts.
func (p tab) begin(script string) string {
	p.t.Helper()
	const method = "Browser.downloadWillBegin"
	before := len(p.client.Events(method))
	p.Eval(script)
	h.Until(p.t, "a download from "+script, func() bool { return len(p.client.Events(method)) > before })
	return p.client.Events(method)[before].Params.Get("guid").Str()
}

// end waits for a download's last event.
func (p tab) end(guid string) (last h.JSON) {
	p.t.Helper()
	h.Until(p.t, "the end of a download", func() bool {
		return slices.ContainsFunc(p.client.Events("Browser.downloadProgress"), func(m h.Message) bool {
			last = m.Params
			return last.Get("guid").Str() == guid && last.Get("state").Str() != "inProgress"
		})
	})
	return last
}

func (p tab) download(script string) (state string) {
	p.t.Helper()
	return p.end(p.begin(script)).Get("state").Str()
}

func write(t testing.TB, dir, name string, content []byte) string {
	path := filepath.Join(dir, name)
	h.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	h.Check(t, os.WriteFile(path, content, 0o644))
	return path
}

// contents maps each file below dir to its text, or to "noise".
func contents(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(filepath.Join(dir, name)); bytes.Equal(data, noise) {
			files[name] = "noise"
		} else if err == nil {
			files[name] = string(data[:min(len(data), 400)])
		}
		return nil
	})
	return files
}

// staged is the files in the staging folders of the broker's browsers.
func (w *world) staged() map[string]string {
	dirs, _ := filepath.Glob(filepath.Join(w.Options.StateDir, "broker-scratch-*"))
	files := map[string]string{}
	for _, dir := range dirs {
		maps.Copy(files, contents(dir))
	}
	return files
}
