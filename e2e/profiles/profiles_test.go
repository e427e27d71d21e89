// Package profiles_test checks that logins carry over from one lease to the next, and between a profile and the
// files of Playwright and curl.
package profiles_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ysmood/gson"

	"github.com/browserbroker/browserbroker/client"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// secret is in every value that a test stores.
const secret = "s3cret"

type testCase struct {
	name string
	run  func(*testing.T, *world)
}

// onEveryBrowser depend on how a browser opens pages and keeps storage.
var onEveryBrowser = []testCase{{"Restore", testRestore}, {"Save", testSave}}

var onOneBrowser = []testCase{
	{"LastContext", testLastContext},
	{"Ends", testEnds},
	{"Warning", testWarning},
	{"Clients", testClients},
	{"Run", testRun},
	{"Socket", testSocket},
	{"Large", testLarge},
	{"Files", testFiles},
	{"Refusals", testRefusals},
}

func TestProfiles(t *testing.T) {
	for _, backend := range []h.Backend{h.LaunchedShell, h.AttachedChromium, h.PlaywrightServer} {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			w, cases := newWorld(t, backend), onEveryBrowser
			if backend.Name == h.LaunchedShell.Name {
				cases = slices.Concat(cases, onOneBrowser)
			}
			for _, c := range cases {
				t.Run(c.name, func(t *testing.T) { c.run(t, w) })
			}
			h.Omits(t, "the broker's log", w.Stderr(), secret)
		})
	}
}

// world is what the cases on one backend share.
type world struct {
	*h.Broker
	upstream h.Upstream
	sdk      *client.Client
	dataDir  string
}

func newWorld(t *testing.T, backend h.Backend) *world {
	w := &world{upstream: backend.Prepare(t), dataDir: filepath.Join(h.TempDir(t), "data")}
	w.Broker = w.upstream.Start(t, h.BrokerOptions{Flags: []string{"--data-dir", w.dataDir, "--max-pages", "2"}})
	var err error
	w.sdk, err = client.Dial(w.Addr)
	h.Check(t, err)
	t.Cleanup(func() { _ = w.sdk.Close() })
	return w
}

func (w *world) put(t *testing.T, name, state string) {
	t.Helper()
	_, err := w.sdk.ImportProfile(h.Context(t), name, strings.NewReader(state))
	h.Check(t, err)
}

func (w *world) export(t *testing.T, name string) string {
	t.Helper()
	data, _, err := w.sdk.ExportProfile(h.Context(t), name, pb.ProfileFormat_PROFILE_FORMAT_STORAGE_STATE)
	h.Check(t, err)
	return string(data)
}

// user is whom a profile is logged in as, by both its cookie and its localStorage.
func (w *world) user(t *testing.T, name string) string {
	t.Helper()
	state := gson.NewFrom(w.export(t, name))
	cookie := state.Get("cookies.0.value").Str()
	h.Equal(t, "the user in localStorage", state.Get("origins.0.localStorage.0.value").Str(), cookie)
	return strings.TrimPrefix(cookie, secret+"-")
}

// file is where the broker keeps a profile.
func (w *world) file(name string) string {
	return filepath.Join(w.dataDir, "profiles", "default", name+".json")
}

func (w *world) saver(t *testing.T, name string) *h.Hold {
	return w.Lease(t, &pb.LeaseOptions{Profile: name, SaveProfile: true})
}

func release(t *testing.T, hold *h.Hold) {
	t.Helper()
	hold.Release()
	h.Equal(t, "the warning", hold.End().GetWarning(), "")
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	h.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

type site struct {
	h.Site
	requests atomic.Int32
}

// newSite serves a page whose title is the cookies and the user that its first script finds. /login?USER logs in.
func newSite(t *testing.T) *site {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "<script>document.title = %q + '|' + localStorage.user</script><body>", r.Header.Get("Cookie"))
	})
	mux.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		user := secret + "-" + r.URL.RawQuery
		http.SetCookie(w, &http.Cookie{Name: "user", Value: user, HttpOnly: true})
		_, _ = fmt.Fprintf(w, "<script>localStorage.user = %q</script>", user)
	})
	mux.Handle("/frame", h.HTML(`<script>
		if (location.search) localStorage.user = location.search.slice(1);
		parent.postMessage(String(localStorage.user), '*')</script>`))
	mux.HandleFunc("/cookies", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Cookie"))
	})
	mux.HandleFunc("/worker.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, `onfetch = event => event.respondWith(Response.error())`)
	})
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.Site = h.Site{URL: server.URL, CrossURL: strings.Replace(server.URL, "127.0.0.1", "localhost", 1)}
	return s
}

func (s *site) login(user string) string { return s.URL + "/login?" + user }

// loggedIn is the title of the site's page for a user.
func loggedIn(user string) string { return fmt.Sprintf("user=%s-%s|%[1]s-%[2]s", secret, user) }

// stateOf is a storageState that is logged in to the site.
func (s *site) stateOf(user string) string {
	return fmt.Sprintf(`{"cookies": [{"name": "user", "value": %q, "domain": "127.0.0.1", "path": "/"}],
		"origins": [{"origin": %q, "localStorage": [{"name": "user", "value": %[1]q}]}]}`, secret+"-"+user, s.URL)
}

func navigate(page h.Page, url string) {
	page.Call("Page.navigate", h.P{"url": url})
	page.AwaitLoad(url)
}
