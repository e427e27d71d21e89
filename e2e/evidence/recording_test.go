package evidence_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/client"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func testDeadWorker(t *testing.T, w *world) {
	site, holder := newSite(t, nil), w.CtlLease(t, "--evidence", "on-failure", "--ttl", "2s", "--job", "dead\x1b[2J")
	page := logIn(holder.Connect(), site)
	page.Eval(`console.log('logged before it is sent: s3cret-header', {password: 's3cret-object', n: 1});
		console.error('broke\x1b[2J\n%s', 'here');
		document.cookie = 'unsent=s3cret-unsent; path=/red'; console.log(document.cookie);
		fetch('/echo/?access_token=s3cret-query&page=2', {method: 'POST', headers: {authorization: 'Bearer s3cret-header'},
			body: new URLSearchParams({user: 'someone', password: 's3cret-form'})}).then(response => response.text())`)
	page.Eval(`console.log('typed s3cret-form'); new Promise(done => { onerror = () => done(); setTimeout(() => ` +
		`null.total) })`)
	w.Ctl(t, "evidence", "get", holder.ID).Fails("still running")
	holder.Kill()
	w.AwaitGone(t, holder.ID)

	left := folder{t, filepath.Join(t.TempDir(), "new")}
	h.Contains(t, "the files", w.Ctl(t, "evidence", "get", holder.ID, "--out", left.path).Succeeds(), "network.har")
	h.Contains(t, "the console", left.text("console.log"),
		`page-1 log logged before it is sent: *** {password: "***", n: 1}`, `page-1 error broke\x1b[2J`+"\n    here",
		"unsent=***", "typed ***", "page-1 exception Uncaught TypeError")
	h.Contains(t, "the events", left.text("events.log"), "page-1 navigated "+site.URL+"/red", "page-1 load",
		"lease ended expired")
	h.Equal(t, "the last screenshot", colourOf(t, left.text("page-1.jpg")), "red")
	login, post := left.entry("/login"), left.entry("/echo/")
	h.Equal(t, "the redirect", fmt.Sprint(login.Response.Status, login.Response.RedirectURL, login.Response.Cookies),
		"302/red[{id ***}]")
	h.Equal(t, "the cookies before it", login.Request.Cookies, []pair{})
	h.Equal(t, "the cookies after it", left.entry("/red").Request.Cookies, []pair{{"id", "***"}})
	h.Equal(t, "the query", post.Request.QueryString, []pair{{"access_token", "***"}, {"page", "2"}})
	h.Equal(t, "the status", post.Response.Status, http.StatusOK)
	h.Omits(t, "a HAR file without bodies", left.text("network.har"), "someone", "<title>")

	list := w.Ctl(t, "evidence", "list").Succeeds()
	h.Contains(t, "the list", list, holder.ID, "expired", `dead\x1b[2J`)
	h.Omits(t, "the list", list, "\x1b")
	w.Ctl(t, "evidence", "delete", holder.ID).Succeeds()
	w.Ctl(t, "evidence", "get", holder.ID).Fails("no evidence")
	w.Ctl(t, "evidence", "get", "../default").Fails("not a lease's id")
	for _, name := range left.names() {
		h.Omits(t, name, left.text(name), secret)
	}
}

func (w *world) has(t *testing.T, id string) bool {
	t.Helper()
	_, err := w.sdk.FetchEvidence(h.Context(t), id, t.TempDir())
	if !errors.Is(err, client.ErrNoEvidence) {
		h.Check(t, err)
	}
	return err == nil
}

func (w *world) revoke(t *testing.T, id string) {
	t.Helper()
	_, err := w.Admin().RevokeLease(h.Context(t), &pb.RevokeLeaseRequest{Id: id})
	h.Check(t, err)
}

func testModes(t *testing.T, w *world) {
	for mode, want := range map[pb.EvidenceMode][2]bool{
		client.EvidenceOff: {false, false}, client.EvidenceOnFailure: {false, true}, client.EvidenceAlways: {true, true},
	} {
		options := &pb.LeaseOptions{Evidence: &pb.EvidenceOptions{Mode: mode}}
		released, revoked := w.Lease(t, options), w.Lease(t, options)
		released.Release()
		w.revoke(t, revoked.ID())
		h.Equal(t, fmt.Sprint("evidence after a release and a revocation under ", mode),
			[2]bool{w.has(t, released.ID()), w.has(t, revoked.ID())}, want)
	}
}

// labelled finds the lease of a job.
func (w *world) labelled(t *testing.T, job string) string {
	t.Helper()
	leases := w.Leases(t)
	return leases[slices.IndexFunc(leases,
		func(l *pb.Lease) bool { return l.GetOptions().GetLabels()["job"] == job })].GetId()
}

func testSocket(t *testing.T, w *world) {
	site := newSite(t, nil)
	for job, kept := range map[string]bool{"killed": true, "closed": false} {
		cdp := h.Dial(t, "ws://"+w.HTTPAddr+"/cdp?evidence=on-failure&evidence-bodies&job="+job)
		cdp.Open(site.URL + "/lime")
		id := w.labelled(t, job)
		if !kept {
			cdp.Call("Browser.close", nil)
		}
		cdp.Close()
		w.AwaitGone(t, id)
		if h.Equal(t, "evidence of a client that was "+job, w.has(t, id), kept); kept {
			h.Contains(t, "the page's body", w.fetch(t, id).entry("/lime").Response.Content.Text, "<title>lime")
		}
	}
}

func testEveryTarget(t *testing.T, w *world) {
	asked := make(chan struct{})
	site := newSite(t, h.Routes{
		"/frame": h.HTML(`<script>console.log('in a frame'); fetch('/echo/frame').then(() => parent.postMessage(1, ` +
			`'*'))</script>`),
		"/popup": h.HTML(`<body style="background:blue"><script>console.log('in a popup'); opener.postMessage(1, ` +
			`'*')</script>`),
		"/worker.js": serve("text/javascript",
			`console.log('in a worker'); fetch('/echo/worker').then(() => postMessage(1))`),
		"/stuck": http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			close(asked)
			<-r.Context().Done()
		}),
	})
	hold, neighbour := w.Lease(t, always()), w.Connect(t)
	neighbour.Open(site.URL + "/lime?neighbour").Eval(`console.log('neighbour')`)
	cdp := hold.Connect()
	page := cdp.Open(site.URL + "/red")
	page.Eval(`new Promise(done => { onmessage = () => done(); document.body.innerHTML = '<iframe src="` + site.CrossURL +
		`/frame">' })`)
	page.Eval(`new Promise(done => { new Worker('/worker.js').onmessage = () => done() })`)
	page.Eval(`new Promise(done => { onmessage = () => done(); open('/popup') })`)
	page.Eval(`void fetch('/stuck')`)
	h.Receive(t, "the request that hangs", asked)
	closed := cdp.NewContext()
	cdp.OpenIn(closed, site.URL+"/lime")
	cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": closed})
	for _, event := range []string{"Runtime.", "Network.", "Page.", "Log."} {
		h.Omits(t, "what the client heard", cdp.Transcript(), event)
	}

	w.revoke(t, hold.ID())
	left := w.fetch(t, hold.ID())
	h.Contains(t, "the console", left.text("console.log"), "page-1 log in a frame", "page-1 log in a worker",
		"page-2 log in a popup")
	h.Equal(t, "the worker's lines", strings.Count(left.text("console.log"), "in a worker"), 1)
	for _, path := range []string{"/frame", "/echo/frame", "/worker.js", "/echo/worker"} {
		h.Equal(t, "the request for "+path, fmt.Sprint(left.entry(path).Pageref, " ", left.entry(path).Response.Status),
			"page-1 200")
	}
	h.Contains(t, "the request that hung", left.entry("/stuck").Comment, "had not finished")
	h.Equal(t, "the popup", colourOf(t, left.text("page-2.jpg")), "blue")
	h.Equal(t, "the page that its client closed", colourOf(t, left.text("page-3.jpg")), "lime")
	h.Omits(t, "the evidence", left.text("console.log")+left.text("network.har")+left.text("events.log"), "neighbour")
}

// testDialogs compares with a lease that is not recorded, since Chrome keeps a dialog open for any session that
// listens.
func testDialogs(t *testing.T, w *world) {
	for _, options := range []*pb.LeaseOptions{nil, always()} {
		hold := w.Lease(t, options)
		cdp := hold.Connect()
		page := cdp.Open("about:blank")
		h.Equal(t, "a dialog that no client listens for", page.Eval(`confirm('unheard')`), "false")
		page.Call("Page.enable", nil)
		answer := page.Send("Runtime.evaluate", h.P{"expression": `confirm('heard')`})
		cdp.AwaitEvent("Page.javascriptDialogOpening", `"heard"`)
		page.Call("Page.handleJavaScriptDialog", h.P{"accept": true})
		result, err := answer()
		h.Check(t, err)
		h.Equal(t, "a dialog that the client accepts", result.Get("result.value").Bool(), true)
		if options != nil {
			h.Contains(t, "the events", w.release(t, hold).text("events.log"), "page-1 dialog confirm: heard")
		}
	}
}

func testHungPage(t *testing.T, w *world) {
	asked := make(chan struct{})
	site, hold := newSite(t, h.Routes{"/stuck": http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	})}), w.Lease(t, always())
	page := hold.Connect().Open(site.URL + "/blue")
	drawn(page)
	page.Send("Runtime.evaluate", h.P{"expression": `console.log('last words');
		const request = new XMLHttpRequest(); request.open('GET', '/stuck', false); request.send()`})
	h.Receive(t, "the request that holds the page", asked)
	report, picture := w.Ctl(t, "inspect", hold.ID()), w.Ctl(t, "screenshot", hold.ID(), "--out", "-")
	h.Contains(t, "the report", report.Succeeds(), "does not answer", "last words")
	h.Equal(t, "the screenshot", colourOf(t, picture.Succeeds()), "blue")
	w.revoke(t, hold.ID())
	h.Equal(t, "the last screenshot", colourOf(t, w.fetch(t, hold.ID()).text("page-1.jpg")), "blue")
}

func testReuse(t *testing.T, w *world) {
	first, options := w.Lease(t, &pb.LeaseOptions{Reuse: "evidence"}), always()
	id := first.Connect().Open(newSite(t, nil).URL + "/red")
	id.Eval(`console.log('for the first')`)
	first.Release()
	options.Reuse = "evidence"
	second := w.Lease(t, options)
	second.Connect().Attach(id.TargetID).Eval(`console.log('for the second')`)
	console := w.release(t, second).text("console.log")
	h.Contains(t, "the console", console, "for the second")
	h.Omits(t, "the console", console, "for the first")
}

func testRun(t *testing.T, w *world) {
	site := newSite(t, nil)
	for _, code := range []int{0, 3} {
		dir, job := filepath.Join(t.TempDir(), "artifacts"), fmt.Sprint("run-", code)
		run := w.Ctl(t, "run", "--job", job, "--evidence-dir", dir, "--", "node", "testdata/job.js",
			site.URL+"/blue", fmt.Sprint(code), h.Binary(t, "brokerctl"))
		h.Equal(t, "the exit code", run.Wait(), code)
		list, err := w.sdk.Evidence(h.Context(t))
		h.Check(t, err)
		list = slices.DeleteFunc(list, func(e *pb.Evidence) bool { return e.GetLabels()["job"] != job })
		if code == 0 {
			h.Equal(t, "what a job that succeeds leaves", len(list)+len(h.Entries(dir)), 0)
			continue
		}
		h.Equal(t, "what a job that fails leaves", h.Entries(dir), []string{filepath.Join(dir, list[0].GetId())})
		left := folder{t, h.Entries(dir)[0]}
		h.Contains(t, "the job's handoff", run.Stdout(), "waiting for a person", list[0].GetId())
		h.Contains(t, "stderr", run.Stderr(), left.path)
		h.Contains(t, "the manifest", left.text("evidence.json"), `"version": 1`, `"exitCode": 3`, `"reason": "released"`)
		h.Contains(t, "the console", left.text("console.log"), "from the job")
		h.Equal(t, "the page that the job closed", colourOf(t, left.text("page-1.jpg")), "blue")
	}
}

func testReplay(t *testing.T, w *world) {
	site := newSite(t, h.Routes{
		"/start": http.RedirectHandler("/hop", http.StatusFound),
		// Its script is still running when the next page comes, so Chrome never tells that it has loaded.
		"/hop": h.HTML(`<script>location.replace('/shop'); for (const end = Date.now() + 300; Date.now() < end;);</script>`),
		"/shop": h.HTML(`<!doctype html><input type=hidden name=csrf value=s3cret-input><img src=/dot.png><script ` +
			`src=/shop.js></script>`),
		"/shop.js": serve("text/javascript", `const apiKey = "s3cret-script"; onload = async () => {
			const me = await (await fetch('/me', {credentials: "same-origin"})).json();
			const order = await (await fetch('/echo/order', {method: 'POST', body: 'two tents'})).text();
			await fetch('/echo/login', {method: 'POST', body: JSON.stringify({user: 'someone', password: apiKey})})
		.then(r => r.text(), String);
			await (await fetch('/large')).text();
			document.title = [me.name, order, document.images[0].naturalWidth].join(' ') }`),
		"/me":    serve("application/json", `{"name": "Zoë", "access_token": "s3cret-json"}`),
		"/large": serve("text/plain", strings.Repeat("large ", 1000)),
	})
	const title = "Zoë POST|||two tents 7"
	options := always()
	options.Evidence.Bodies = true
	hold := w.Lease(t, options)
	cdp := hold.Connect()
	page := cdp.Open("about:blank")
	page.Call("Network.enable", nil)
	page.Call("Page.navigate", h.P{"url": site.URL + "/start"})
	page.AwaitTrue(fmt.Sprintf("document.title === %q", title))
	request := h.P{"requestId": cdp.AwaitEvent("Network.responseReceived", site.URL+"/me").Params.Get("requestId")}
	h.Refused(t, "a neighbour that asks for a recorded body",
		w.Connect(t).Open(site.URL).Err("Network.getResponseBody", request))
	left := w.release(t, hold)
	h.Contains(t, "a page that went on at once", left.entry("/hop").Response.Content.Text, "location.replace")
	h.Equal(t, "the login", left.entry("/echo/login").Request.PostData.Text, `{"user":"someone","password":"***"}`)
	h.Contains(t, "the body past the limit", left.entry("/large").Response.Content.Comment, "--max-evidence-body")
	h.Omits(t, "the HAR file", left.text("network.har"), "large large")

	// routeFromHAR lets no request through to the site.
	replay := w.RunNode(t, "testdata/replay.js", filepath.Join(left.path, "network.har"), site.URL+"/start")
	h.Equal(t, "the title in the replay", replay.Succeeds(), title)
}

func testVideo(t *testing.T, w *world) {
	site, options := newSite(t, nil), always()
	options.Evidence.Video = true
	hold := w.Lease(t, options)
	cdp := hold.Connect()
	// A page's last screenshot is a frame too, so the order does not depend on how soon the screencast follows.
	red := cdp.Open(site.URL + "/red")
	lime := cdp.Open(site.URL + "/lime")
	cdp.Call("Target.closeTarget", h.P{"targetId": lime.TargetID})
	cdp.Open(site.URL + "/blue")
	red.Call("Page.bringToFront", nil)
	video := filepath.Join(w.release(t, hold).path, "video.webm")

	pixels, err := exec.Command("ffmpeg", "-loglevel", "error", "-i", video, "-vf", "crop=2:2",
		"-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-").Output()
	h.Check(t, err)
	var colours []string
	for frame := range slices.Chunk(pixels, 12) {
		colours = append(colours, primary(uint32(frame[0]), uint32(frame[1]), uint32(frame[2])))
	}
	if colours = slices.Compact(colours); !slices.Contains(colours, "lime") || colours[len(colours)-1] != "red" {
		t.Errorf("the video shows %q, want lime, and red at the end", colours)
	}
	h.Until(t, "the removal of the folder in which the video grew", func() bool {
		found, _ := filepath.Glob(filepath.Join(w.dataDir, "recordings", hold.ID()+"*"))
		return len(found) == 0
	})
}

func testRefusals(t *testing.T, w *world) {
	w.Ctl(t, "handoff").Fails("name a lease")
	w.Ctl(t, "lease", "--video").Fails("add --evidence")
	w.Ctl(t, "lease", "--evidence", "sometimes").Fails("off, on-failure or always")
	w.Ctl(t, "run", "--evidence", "off", "--evidence-dir", t.TempDir(), "--", "true").Fails("need --evidence")
	w.Ctl(t, "run", "--evidence-dir", os.DevNull+"/below", "--", "true").Fails("--evidence-dir", "not a directory")
	_, err := h.TryDial(t, "ws://"+w.HTTPAddr+"/cdp?evidence=yes")
	h.Refused(t, "a wrong mode in a URL", err, "off, on-failure or always")
	unknown := w.Request(t, &pb.Acquire{Options: &pb.LeaseOptions{Evidence: &pb.EvidenceOptions{Mode: 9}}})
	h.Refused(t, "a mode of a later API", unknown.Err(), "evidence mode 9")
}

func testLocalErrors(t *testing.T, w *world) {
	hold := w.Lease(t, always())
	hold.Connect().Open(newSite(t, nil).URL +
		"/red").Eval(fmt.Sprintf("fetch('http://%s/').catch(() => 0)", h.Loopback(h.FreePort(t))))
	kept := w.release(t, hold)
	for _, name := range []string{"console.log", "network.har"} {
		h.Contains(t, name, kept.text(name), "ERR_CONNECTION_REFUSED")
		h.Omits(t, name, kept.text(name), "SOCKS")
	}
}
