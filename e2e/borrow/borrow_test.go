// Package borrow_test checks borrowed leases on every backend whose browser has an owner.
package borrow_test

import (
	"io"
	"net/http"
	"slices"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

var backends = []h.Backend{h.AttachedChromium, h.PlaywrightServer, h.Extension, h.HeadedExtension}

// The cases run in this order. Chrome brings a popup to the front, so those that check the focus come first.
var cases = []struct {
	name string
	run  func(*testing.T, *world)
}{
	{"Login", testLogin},
	{"Clients", testClients},
	{"OwnerTabs", testOwnerTabs},
	{"Profile", testProfile},
	{"ContextOptions", testContextOptions},
	{"Popups", testPopups},
	{"CrashRecovery", testCrashRecovery},
}

var borrow = &pb.LeaseOptions{Borrow: true}

// world is a browser whose owner is logged in to a site, and a broker that may borrow it.
type world struct {
	*h.Broker
	t        *testing.T
	upstream h.Upstream
	site     h.Site
	owner    *h.CDP
	ownerTab h.Page
	pages    []string // the URLs of the owner's tabs
}

const ownerState = `[location.pathname, document.cookie, localStorage.draft, globalThis.untouched].join()`

func TestBorrow(t *testing.T) {
	for _, backend := range backends {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, backend)
			for _, c := range cases {
				t.Run(c.name, func(t *testing.T) { c.run(t, w) })
				w.AwaitLeases(t, 0)
				h.UntilEqual(t, "the owner's tabs after "+c.name, w.sitePages, w.pages)
				h.Equal(t, "the owner's tab after "+c.name, w.ownerTab.Eval(ownerState), "/private,login=owner,unsent,true")
			}
		})
	}
}

func newWorld(t *testing.T, backend h.Backend) *world {
	w := &world{t: t, upstream: backend.Prepare(t)}
	w.site = h.NewSite(t, h.Routes{"/whoami": http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(rw, r.Header.Get("Cookie"))
	})})
	w.Broker = w.upstream.Start(t, h.BrokerOptions{Flags: []string{"--allow-borrow"}})
	w.owner = h.Dial(t, w.upstream.OwnerURL)
	w.ownerTab = w.owner.Open(w.site.URL + "/private")
	w.ownerTab.Eval(`document.cookie = "login=owner"; localStorage.draft = "unsent"; globalThis.untouched = true;
		globalThis.hidden = 0; document.onvisibilitychange = () => { if (document.hidden) hidden++ }`)
	w.pages = w.sitePages()
	return w
}

// sitePages lists the URLs of the tabs in the owner's context. A backend may keep a page of its own elsewhere.
func (w *world) sitePages() []string {
	urls, context := []string{}, w.ownerTab.Context()
	for _, page := range w.owner.Pages() {
		if page.Context == context {
			urls = append(urls, page.URL)
		}
	}
	slices.Sort(urls)
	return urls
}

func (w *world) ownerKeptTheFocus(t *testing.T) {
	t.Helper()
	h.Equal(t, "times that the owner's tab lost the front", w.ownerTab.Eval("hidden"), "0")
}
