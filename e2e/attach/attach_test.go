// Package attach_test checks brokers on browsers that someone else runs: finding them, losing them and leaving them.
package attach_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestMain(m *testing.M) { h.Main(m) }

// reaches checks that a lease's page opens in the browser that owner watches.
func reaches(t *testing.T, broker *h.Broker, owner *h.CDP, site h.Site) {
	t.Helper()
	lease := broker.Lease(t, nil)
	url := site.URL + "/" + lease.ID()
	h.Equal(t, "the title", lease.Connect().Open(url).Title(), "form")
	owner.AwaitTarget("page", url)
}

// writePortFile writes DevToolsActivePort into a user data folder under home.
func writePortFile(t *testing.T, home, browser string, port int, path string) {
	dir := filepath.Join(home, ".config", browser)
	h.Check(t, os.MkdirAll(dir, 0o700))
	h.Check(t, os.WriteFile(filepath.Join(dir, "DevToolsActivePort"), fmt.Appendf(nil, "%d\n%s", port, path), 0o600))
}

func TestEndpointForms(t *testing.T) {
	t.Parallel()
	home, site := h.TempDir(t), h.NewSite(t, nil)
	chrome := testbrowser.StartChrome(t, testbrowser.Options{Profile: filepath.Join(home, ".config", "chromium")})
	writePortFile(t, home, "google-chrome", h.FreePort(t), "/devtools/browser/stale")
	owner := h.Dial(t, chrome.URL)
	owner.Open(site.URL + "/owner")

	for name, endpoint := range map[string]string{
		"port": fmt.Sprint(chrome.Port), "http": fmt.Sprint("http://localhost:", chrome.Port), "ws": chrome.URL,
		"auto": "auto",
	} {
		t.Run(name, func(t *testing.T) {
			h.UntilEqual(t, "the owner's tabs", func() int { return len(owner.Pages()) }, 2)
			broker := h.BrokerOptions{Flags: []string{"--attach", endpoint}, Home: home}.Start(t)
			reaches(t, broker, owner, site)
			browser := broker.Status(t).GetBrowsers()[0]
			h.Equal(t, "backend, launched", fmt.Sprint(browser.GetBackend(), " ", browser.GetLaunched()), "cdp false")
			if name == "auto" {
				h.Contains(t, "the log", broker.Stderr(), "chromium", "owner_tabs_left_alone=2")
			}
		})
	}
}

func TestAutoFindsNothing(t *testing.T) {
	t.Parallel()
	broker := h.BrokerOptions{Flags: []string{"--attach", "auto"}}.Spawn(t)
	broker.AwaitStderr("Brave")
	h.Contains(t, "the log", broker.Stderr(), broker.Options.Home, "google-chrome", "chromium", "microsoft-edge", "snap")
}

func TestLeavesTheBrowserAsItWas(t *testing.T) {
	t.Parallel()
	site, upstream := h.NewSite(t, nil), h.AttachedShell.Prepare(t)
	owner := h.Dial(t, upstream.OwnerURL)
	ownerTab := owner.OpenIn(owner.NewContext(), site.URL+"/owner")
	contexts, pages := owner.Contexts(), owner.PageURLs()
	work := func(client *h.CDP) {
		client.Open(site.URL).Eval(`void open("/popup")`)
		client.OpenIn(client.NewContext(), site.URL)
		client.Call("Target.setAutoAttach", h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
	}
	asItWas := func(when string) {
		h.UntilEqual(t, "the contexts after "+when, owner.Contexts, contexts)
		h.UntilEqual(t, "the pages after "+when, owner.PageURLs, pages)
		h.Equal(t, "the owner's tab after "+when, ownerTab.Title(), "form")
		owner.Call("Target.closeTarget", h.P{"targetId": owner.Open(site.URL).TargetID})
	}

	broker := upstream.Start(t, h.BrokerOptions{})
	holder := broker.CtlLease(t, "--ttl", "3s")
	work(holder.Connect())
	holder.Kill()
	asItWas("a killed worker")

	work(broker.Connect(t))
	broker.Stop()
	asItWas("SIGTERM")

	broker = upstream.Start(t, h.BrokerOptions{})
	work(broker.Connect(t))
	broker.Kill()
	asItWas("SIGKILL")
}
