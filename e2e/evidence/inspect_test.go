package evidence_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func testInspect(t *testing.T, w *world) {
	site := newSite(t, nil)
	for _, options := range []*pb.LeaseOptions{nil, always()} {
		hold := w.Lease(t, options)
		id, cdp := hold.ID(), hold.Connect()
		w.Ctl(t, "screenshot", id).Fails("no page open")
		page := logIn(cdp, site)
		cdp.Open(site.URL + "/blue?token=s3cret-url")
		page.Eval(`document.title = 'title\u202e\x9b2J'; console.warn('old'); console.warn('line\x1b[2J s3cret-cookie');
			fetch('/echo/?password=s3cret-query').then(response => response.text())`)
		page.AwaitTrue(`performance.getEntriesByType('resource').some(entry => entry.name.includes('/echo/'))`)

		report := w.Ctl(t, "inspect", id).Succeeds()
		h.Contains(t, "the report", report, `title\u202e`, site.URL+"/blue?token=***", "old", `line\x1b[2J ***`,
			"/echo/?password=***")
		h.Omits(t, "the report", report, secret, "\x1b", "\u202e", "\u009b", "does not answer")
		last, err := w.sdk.Inspect(h.Context(t), id, 1)
		h.Check(t, err)
		h.Equal(t, "what a limit of 1 leaves", []int{len(last.GetPages()), len(last.GetConsole()), len(last.GetRequests())},
			[]int{2, 1, 1})

		file := filepath.Join(t.TempDir(), "first.jpg")
		w.Ctl(t, "screenshot", id, "--page", "1", "--out", file).Succeeds()
		h.Equal(t, "the first page", read(t, file)[6:10]+colourOf(t, read(t, file)), "JFIFred")
		h.Equal(t, "the active page", colourOf(t, w.Ctl(t, "screenshot", id, "--out", "-").Succeeds()), "blue")
		foreign := w.Connect(t).Open("about:blank").TargetID
		_, err = w.sdk.Screenshot(h.Context(t), &pb.TakeScreenshotRequest{Id: id, Page: foreign})
		h.Refused(t, "another lease's page", err, "has no page", "from 1 to 2")

		if options != nil {
			page.Eval(`void fetch('/hang')`)
			h.Contains(t, "the report", w.Ctl(t, "inspect", id, "-n", "1").Succeeds(), "pending", "/hang")
			w.Ctl(t, "handoff", id, "--timeout", "1ms").Fails("nobody handed the lease back")
			waiting := w.Ctl(t, "handoff", id)
			waiting.AwaitStderr("waiting for a person at " + w.URL("/#/leases/"+id))
			hold.Release()
			waiting.Fails("lease ended (released)")
		}
	}
	w.Ctl(t, "inspect", "nothing").Fails("no such lease")
}

// testUnnoticed uses being offline, which Chrome ends for a page when any session leaves it.
func testUnnoticed(t *testing.T, w *world) {
	hold := w.Lease(t, nil)
	page := hold.Connect().Open(newSite(t, nil).URL + "/red")
	page.Call("Network.enable", nil)
	page.Call("Network.emulateNetworkConditions",
		h.P{"offline": true, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1})
	page.Eval(`window.heard = []; for (const type of ['online', 'resize', 'blur']) addEventListener(type, () => ` +
		`heard.push(type))`)
	for range 2 {
		_, err := w.sdk.Inspect(h.Context(t), hold.ID(), 0)
		h.Check(t, err)
		picture, err := w.sdk.Screenshot(h.Context(t), &pb.TakeScreenshotRequest{Id: hold.ID()})
		h.Check(t, err)
		h.Equal(t, "the screenshot", colourOf(t, string(picture)), "red")
		_, thumbnail := h.Get(w.URL("/ui/api/leases/" + hold.ID() + "/thumbnail"))
		h.Contains(t, "the thumbnail", thumbnail, `"jpeg":"/9j/`)
	}
	h.Equal(t, "what the page has noticed", page.Eval(`JSON.stringify([navigator.onLine, heard])`), "[false,[]]")
}

func testRequest(t *testing.T, w *world) {
	site := newSite(t, h.Routes{
		"/away": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
		}),
		"/missing": http.NotFoundHandler(),
	})
	hold := w.Lease(t, nil)
	cdp := hold.Connect()
	page := logIn(cdp, site)
	page.Eval(`document.cookie = 'deep=1; path=/echo/deep'`)
	request := func(args ...string) *h.Process { return w.Ctl(t, append([]string{"request", hold.ID()}, args...)...) }
	const cookie = "id=s3cret-cookie"

	h.Equal(t, "a plain request", request(site.URL+"/echo/").Succeeds(), "GET|"+cookie+"||")
	h.Equal(t, "a request with a body", request(site.URL+"/echo/deep", "-d", "a=1", "-H", "X-Test: yes").Succeeds(),
		"POST|deep=1; "+cookie+"|yes|a=1")
	h.Equal(t, "a redirect to another host", request(site.URL+"/away?"+site.CrossURL+"/echo/").Succeeds(), "GET|||")
	missing := request(site.URL+"/missing", "--include")
	missing.Fails("404")
	h.Equal(t, "the head of a refusal", strings.HasPrefix(missing.Stdout(), "HTTP/1.1 404 Not Found\n"), true)
	request("file:///etc/hostname").Fails("http://")

	cdp.Call("Target.closeTarget", h.P{"targetId": page.TargetID})
	h.Equal(t, "a request for a lease without pages", request(site.URL+"/echo/").Succeeds(), "GET|"+cookie+"||")
}
