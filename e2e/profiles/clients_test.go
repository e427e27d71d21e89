package profiles_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/browserbroker/browserbroker/client"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

const loginScript = "testdata/login.js"

func (w *world) runLogin(t *testing.T, profile, way string, site *site, user string) *h.Process {
	return w.Ctl(t, "run", "--profile", profile, "--save-profile", "--", "node", loginScript, way, site.URL, user)
}

func testClients(t *testing.T, w *world) {
	site := newSite(t)
	h.Equal(t, "Playwright, in two leases", w.runLogin(t, "clients", "playwright", site, "ada").Succeeds(),
		"|undefined\n"+loggedIn("ada"))
	h.Equal(t, "Puppeteer", w.runLogin(t, "clients", "puppeteer", site, "bob").Succeeds(), loggedIn("ada"))
	h.Equal(t, "Puppeteer's user", w.user(t, "clients"), "bob")

	lease, err := w.sdk.Acquire(h.Context(t), client.LeaseOptions{Profile: "clients", SaveProfile: true})
	h.Check(t, err)
	tab, closeTab := lease.Chromedp(h.Context(t))
	h.Check(t, chromedp.Do(tab, chromedp.Navigate(site.login("cy"))))
	closeTab()
	h.Check(t, lease.Release(h.Context(t)))
	h.Equal(t, "chromedp's user", w.user(t, "clients"), "cy")
}

func testRun(t *testing.T, w *world) {
	site := newSite(t)
	w.put(t, "run", site.stateOf("ada"))
	for way, code := range map[string]int{"fail": 3, "die": 128 + int(syscall.SIGKILL)} {
		run := w.runLogin(t, "run", way, site, way)
		h.Equal(t, way+": the exit code", run.Wait(), code)
		h.Contains(t, way+": stderr", run.Stderr(), `"run" was not saved`, "command failed")
		h.Equal(t, way+": the user", w.user(t, "run"), "ada")
	}
	drafts, _ := filepath.Glob(filepath.Join(filepath.Dir(w.file("run")), "*.draft"))
	h.Equal(t, "drafts", len(drafts), 0)
}

func testSocket(t *testing.T, w *world) {
	site, url := newSite(t), "ws://"+w.HTTPAddr+"/cdp?profile=socket&save-profile"
	h.Node(t, loginScript, "disconnect", site.URL, "ada", url).Succeeds()
	h.Equal(t, "the user after a clean close", w.user(t, "socket"), "ada")

	killed := h.Node(t, loginScript, "die", site.URL, "bob", url)
	killed.Wait()
	h.Contains(t, "what the killed worker saw", killed.Stdout(), loggedIn("ada"))
	w.AwaitLeases(t, 0)
	h.Equal(t, "the user after it", w.user(t, "socket"), "ada")
}

// testWarning makes saves fail: by a file that a newer broker wrote meanwhile, and by a full folder.
func testWarning(t *testing.T, w *world) {
	const later = `{"format": 2}`
	site := newSite(t)
	w.put(t, "other", `{"cookies": []}`) // makes the folder
	damage := func(name string) { write(t, w.file(name), later) }

	for name, leave := range map[string]func(*h.Holder, *h.CDP){
		"signal": func(holder *h.Holder, _ *h.CDP) { holder.Signal(syscall.SIGTERM) },
		"close":  func(_ *h.Holder, c *h.CDP) { c.Call("Browser.close", nil) },
	} {
		holder := w.CtlLease(t, "--profile", name, "--save-profile")
		c := holder.Connect()
		c.Open(site.login("ada"))
		damage(name)
		leave(holder, c)
		holder.Fails("was not saved", "format 2")
		kept, _ := os.ReadFile(w.file(name))
		h.Equal(t, "the file", string(kept), later)
	}

	lease, err := w.sdk.Acquire(h.Context(t), client.LeaseOptions{Profile: "sdk", SaveProfile: true})
	h.Check(t, err)
	url, err := lease.Listen()
	h.Check(t, err)
	c := h.Dial(t, url)
	c.Open(site.login("ada"))
	damage("sdk")
	if err := lease.Release(h.Context(t)); !errors.Is(err, client.ErrWarning) {
		t.Errorf("Release returned %v, want a warning", err)
	}

	for i := range 1000 {
		defer os.Remove(write(t, w.file(fmt.Sprint(i)), ""))
	}
	run := w.runLogin(t, "one-too-many", "disconnect", site, "ada")
	run.Succeeds()
	h.Contains(t, "stderr of run", run.Stderr(), `"one-too-many" was not saved`, "1000 profiles")
}
