// Package scope_test checks, on every kind of backend, that a lease behaves like a private browser and reaches nothing
// outside itself.
package scope_test

import (
	"io"
	"net/http"
	"sync"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

var backends = []h.Backend{h.AttachedChromium, h.LaunchedShell, h.PlaywrightServer}

var cases = []struct {
	name string
	run  func(*testing.T, *world)
}{
	{"Storage", testStorage},
	{"Listing", testListing},
	{"ForeignIDs", testForeignIDs},
	{"Bodies", testBodies},
	{"Disguises", testDisguises},
	{"Downloads", testDownloads},
	{"BrowserWide", testBrowserWide},
	{"URLs", testURLs},
	{"HostPaths", testHostPaths},
	{"Connections", testConnections},
	{"PageBridge", testPageBridge},
	{"AutoAttach", testAutoAttach},
	{"NewTabs", testNewTabs},
	{"HiddenPages", testHiddenPages},
	{"Offline", testOffline},
	{"Close", testClose},
	{"ContextOptions", testContextOptions},
	{"Overrides", testOverrides},
	{"Playwright", likePrivate("playwright.js")},
	{"Puppeteer", likePrivate("puppeteer.js")},
	{"MisplacedIDs", testMisplacedIDs},
}

// world is what the cases on one backend share. They run one after another, each with leases of its own.
type world struct {
	*h.Broker
	h.Upstream
	site       h.Site
	privateURL string   // a browser of the same kind, without the broker
	requests   sync.Map // the last request's http.Header for each URI
}

func TestScope(t *testing.T) {
	for _, backend := range backends {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			w := &world{}
			w.site = h.NewSite(t, w.routes())
			w.Upstream = backend.Prepare(t)
			w.Broker = w.Start(t, h.BrokerOptions{})
			if w.privateURL = w.OwnerURL; w.privateURL == "" {
				w.privateURL = h.AttachedShell.Prepare(t).OwnerURL
			}
			owner := h.Dial(t, w.privateURL)
			ownerTab := owner.Open(w.site.URL + "/owner")
			ownerTab.Eval(`document.cookie = "who=owner"`)
			contexts, pages := owner.Contexts(), owner.PageURLs()

			for _, c := range cases {
				t.Run(c.name, func(t *testing.T) { c.run(t, w) })
			}

			w.AwaitLeases(t, 0)
			h.UntilEqual(t, "the owner's contexts", owner.Contexts, contexts)
			h.UntilEqual(t, "the owner's pages", owner.PageURLs, pages)
			h.Equal(t, "the owner's cookie", ownerTab.Eval("document.cookie"), "who=owner")
		})
	}
}

func (w *world) routes() h.Routes {
	files := http.FileServer(http.Dir("testdata"))
	return h.Routes{
		"/site/": http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			w.requests.Store(r.RequestURI, r.Header.Clone())
			files.ServeHTTP(rw, r)
		}),
		"/header/{name}": http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Type", "text/plain")
			_, _ = io.WriteString(rw, r.Header.Get(r.PathValue("name")))
		}),
		"/download/{speed}": http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Type", "application/octet-stream")
			rw.Header().Set("Content-Disposition", "attachment; filename=report.bin")
			_, _ = rw.Write(make([]byte, 8192))
			if r.PathValue("speed") == "endless" {
				_ = http.NewResponseController(rw).Flush()
				<-r.Context().Done()
			}
		}),
	}
}

// private opens a page in a context of its own on the private browser.
func (w *world) private(t *testing.T) (*h.CDP, h.Page) {
	client := h.Dial(t, w.privateURL)
	context := client.Call("Target.createBrowserContext", h.P{"disposeOnDetach": true}).Get("browserContextId").Str()
	return client, client.OpenIn(context, w.site.URL)
}
