// Package extension_test checks what is particular to the extension backend. e2e/borrow runs over it too.
package extension_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

var cases = []struct {
	name string
	run  func(*testing.T, *world)
}{
	{"Banner", testBanner},
	{"Playwright", testPlaywright},
	{"Puppeteer", testPuppeteer},
	{"Sessions", testSessions},
	{"Interception", testInterception},
	{"Screencasts", testScreencasts},
	{"Refusals", testRefusals},
	{"GroupsAndPopups", testGroupsAndPopups},
	{"SharedTab", testSharedTab},
	{"StopButtons", testStopButtons},
	{"WorkerRestart", testWorkerRestart},
	{"Guard", testGuard},
	{"Detached", testDetached},
}

var (
	borrow    = &pb.LeaseOptions{Borrow: true}
	sharedTab = &pb.LeaseOptions{Borrow: true, SharedTab: true}
)

// world is a headed browser with the extension, whose owner is logged in to a site, and its broker.
type world struct {
	*h.Broker
	h.LoadedExtension
	t        *testing.T
	site     h.Site
	owner    *h.CDP
	ownerTab h.Page
	origin   string // of the extension
}

func TestExtension(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pages := w.tabs()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(t, w) })
		w.AwaitLeases(t, 0)
		h.UntilEqual(t, "the owner's tabs after "+c.name, w.tabs, pages)
		h.Equal(t, "the owner's tab after "+c.name, w.ownerTab.Eval("[document.cookie, untouched].join()"),
			"login=owner,true")
	}
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, LoadedExtension: h.LoadExtension(t, true)}
	w.site = h.NewSite(t, h.Routes{
		"/headers": http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(rw, r.Header.Get("Cookie")+","+r.Header.Get("X-A")+","+r.Header.Get("X-B"))
		}),
		"/framed": h.HTML(`<title>framed</title><body><script>
			const frame = document.body.appendChild(document.createElement("iframe"));
			frame.src = location.origin.replace("127.0.0.1", "localhost") + "/frame";
			worker = new Worker(URL.createObjectURL(new Blob(["self.answer = 42"])))</script>`),
	})
	w.startBroker()
	w.owner = h.Dial(t, w.OwnerURL)
	w.ownerTab = w.owner.Open(w.site.URL + "/private")
	w.ownerTab.Eval(`document.cookie = "login=owner"; untouched = true`)
	w.origin = strings.TrimSuffix(w.worker().URL, "/background.js")
	return w
}

func (w *world) startBroker() { w.Broker = w.Start(w.t, h.BrokerOptions{}) }

// worker is the extension's service worker.
func (w *world) worker() (found h.Target) {
	h.Until(w.t, "the extension's worker", func() bool {
		targets := w.owner.Targets()
		i := slices.IndexFunc(targets, func(t h.Target) bool {
			return t.Type == "service_worker" && strings.HasSuffix(t.URL, "/background.js")
		})
		if i >= 0 {
			found = targets[i]
		}
		return i >= 0
	})
	return found
}

func (w *world) tabs() []string { return w.owner.PageURLs() }

// popup is the extension's popup in a background tab, for which the current tab is the same as for the real one.
type popup struct {
	h.Page
	t *testing.T
}

func (w *world) openPopup(t *testing.T) popup {
	url := w.origin + "/popup.html"
	id := w.owner.Call("Target.createTarget", h.P{"url": url, "background": true}).Get("targetId").Str()
	t.Cleanup(func() { w.owner.Call("Target.closeTarget", h.P{"targetId": id}) })
	page := w.owner.Attach(id)
	page.AwaitLoad(url)
	return popup{page, t}
}

func (p popup) awaitText(parts ...string) {
	p.t.Helper()
	h.Eventually(p.t, "the popup's text", func() error {
		text, err := p.TryEval("document.body.innerText")
		for _, part := range parts {
			if err == nil && !strings.Contains(text.Str(), part) {
				err = fmt.Errorf("%q is not in %q", part, text.Str())
			}
		}
		return err
	})
}

// click waits for a visible button with that text, and clicks the first.
func (p popup) click(text string) {
	p.t.Helper()
	p.AwaitTrue(fmt.Sprintf(`[...document.querySelectorAll("button")]
		.filter(button => button.checkVisibility() && button.textContent === %q)
		.some(button => button.click() ?? true)`, text))
}

func (p popup) frontTab() string {
	return p.Eval(`chrome.tabs.query({active: true, lastFocusedWindow: true}).then(([tab]) => tab.url)`)
}

type pairing struct {
	Port   int
	Secret string
}

func readPairing(t *testing.T, dir string) (p pairing) {
	data, err := os.ReadFile(filepath.Join(dir, "pairing.json"))
	h.Check(t, err)
	h.Check(t, json.Unmarshal(data, &p))
	return p
}

func TestStart(t *testing.T) {
	t.Parallel()
	h.BrokerOptions{Flags: []string{"--attach", "extension"}}.Spawn(t).Fails("--allow-borrow")

	b := h.BrokerOptions{Flags: []string{"--attach", "extension", "--allow-borrow"}}.Spawn(t)
	dir := filepath.Join(b.Options.StateDir, "extension")
	b.AwaitStderr("msg=listening")
	b.AwaitStderr("chrome://extensions.*Load unpacked.*" + dir)
	h.Equal(t, "ready without the extension", b.Ready(), false)
	b.Ctl(t, "lease").Fails("extension", "--borrow")
	b.Ctl(t, "lease", "--shared-tab").Fails("add --borrow")
	status := b.Ctl(t, "status")
	status.Wait()
	h.Contains(t, "the status", status.Stdout(), dir)

	paired := readPairing(t, dir)
	h.BrokerOptions{Flags: b.Options.Flags, StateDir: b.Options.StateDir}.Spawn(t).Fails("another broker")
	h.Equal(t, "the pairing after a second broker's attempt", readPairing(t, dir), paired)
	h.Omits(t, "the log", b.Stderr(), paired.Secret)

	other := h.BrokerOptions{Flags: []string{"--attach", h.Loopback(h.FreePort(t)), "--allow-borrow"}}.Spawn(t)
	other.AwaitStderr("msg=listening")
	other.Ctl(t, "lease", "--borrow", "--shared-tab").Fails("--attach extension")
}
