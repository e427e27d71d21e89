// Package web_test uses the web page as an operator would, in a leased browser.
package web_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// play runs a script of testdata, whose person opens b's page in a browser from lender. That browser is the script's
// own, so that the person has a clipboard.
func play(t *testing.T, lender, b *h.Broker, script string, env ...string) {
	t.Helper()
	run := lender.CtlCommand("run", "--exclusive", "--", "node", "testdata/"+script)
	run.Env = slices.Concat(run.Env, []string{"PAGE=" + b.URL("/"), "CTL=" + run.Path, "ADDR=" + b.Addr}, env)
	scene := run.Start(t)
	// The harness's patience is for one step, and the script bounds its own.
	for tick := time.Tick(100 * time.Millisecond); !scene.Exited(); {
		<-tick
	}
	scene.Succeeds()
}

// start starts a broker. A test needs two, since a lease may not reach its own broker's ports.
func start(t *testing.T, flags ...string) *h.Broker {
	t.Helper()
	return h.LaunchedShell.Prepare(t).Start(t, h.BrokerOptions{Flags: flags})
}

// loginForm fills the viewport, so that the script knows where to click in the picture.
const loginForm = `<!doctype html><title>&lt;img src=x id=title&gt;</title>
<body style="margin:0;height:200vh;background:lime"><form action=/done>
<input name=word style="position:fixed;left:60%;top:60%;width:20%;height:20%"></form>
<script>console.error('<img src=x id=console>')</script>`

func TestPage(t *testing.T) {
	tokens := h.NewTokensFile(t, "")
	worker, operator := tokens.Add(t, "web"), tokens.Add(t, "web", "--role", "operator", "--name", "alice")
	stranger := tokens.Add(t, "shop")
	b := start(t, "--tokens-file", string(tokens), "--max-leases", "2")
	b.As(t, stranger).Lease(t, &pb.LeaseOptions{Labels: map[string]string{"job": "strangers-job"}})
	lender := start(t)
	site := h.NewSite(t,
		h.Routes{"/login": h.HTML(loginForm), "/done": h.HTML(`<title>done</title><body style="background:blue">`)})

	t.Run("Operator", func(t *testing.T) {
		play(t, lender, b, "operator.js", "SITE="+site.URL, "WORKER="+worker, "OPERATOR="+operator)
		h.Omits(t, "the broker's log", b.Stderr(), operator, "typed")
	})

	t.Run("OtherSites", func(t *testing.T) {
		bearer := []string{"Authorization", "Bearer " + operator}
		for _, header := range [][]string{{"Origin", site.URL}, {"Sec-Fetch-Site", "same-site"},
			{"Sec-Fetch-Site", "cross-site"}} {
			status, _ := h.Get(b.URL("/ui/api/leases"), append(header, bearer...)...)
			h.Equal(t, "the status with "+strings.Join(header, ": "), status, http.StatusForbidden)
		}
		form, err := http.Post(b.URL("/ui/api/leases/any/revoke?token="+operator), "text/plain", strings.NewReader("{}"))
		h.Check(t, err)
		h.Check(t, form.Body.Close())
		h.Equal(t, "the status of a form's request", form.StatusCode, http.StatusBadRequest)

		browser := lender.CtlLease(t).Connect()
		page := browser.Open(site.URL)
		h.Equal(t, "the page's script on another site", page.Eval(`new Promise(done => document.head.append(Object.assign(
			document.createElement('script'), {src: '`+b.URL("/ui/dom.js")+`',
		onload: () => done('loaded'), onerror: () => done('refused')})))`), "refused")
		page.Call("Log.enable", nil)
		page.Eval(`document.body.innerHTML = '<iframe src="` + b.URL("/") + `">'`)
		browser.AwaitEvent("Log.entryAdded", "frame-ancestors")
	})

	t.Run("ClientWithoutPath", func(t *testing.T) {
		_, err := h.TryDial(t, "ws://"+b.HTTPAddr)
		h.Refused(t, "a WebSocket to the page", err, "/cdp")
	})
}
