package attach_test

import (
	"strings"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// The scope suite covers the newest launchServer. Here the workers' version always differs from the server's.
func TestPlaywrightServers(t *testing.T) {
	for name, c := range map[string]struct {
		server testbrowser.PlaywrightOptions
		worker string
	}{
		"old-launchServer": {testbrowser.PlaywrightOptions{Old: true}, "playwright-core"},
		"new-run-server":   {testbrowser.PlaywrightOptions{RunServer: true}, "playwright-core-old"},
		"old-run-server":   {testbrowser.PlaywrightOptions{Old: true, RunServer: true}, "puppeteer-core"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := h.NewSite(t, nil)
			broker := h.StartBroker(t, "--attach", testbrowser.StartPlaywrightServer(t, c.server).URL)
			h.Equal(t, "the backend", broker.Status(t).GetBrowsers()[0].GetBackend(), "playwright")
			h.Equal(t, "the title", broker.RunNode(t, "testdata/title.js", c.worker, site.URL).Succeeds(), "form")
		})
	}
}

func TestKilledBrokerLeavesAPlaywrightServerWorking(t *testing.T) {
	t.Parallel()
	site, upstream := h.NewSite(t, nil), h.PlaywrightServer.Prepare(t)
	serverURL, owner := upstream.Flags[1], h.Dial(t, upstream.OwnerURL)
	neighbour := h.Node(t, "testdata/neighbour.js", serverURL, site.URL)
	neighbour.AwaitStdout("first form")
	contexts, pages := owner.Contexts(), owner.PageURLs()

	broker := upstream.Start(t, h.BrokerOptions{})
	client := broker.Connect(t)
	client.Open(site.URL + "/leased")
	client.Call("Target.setAutoAttach", h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
	secretPath := serverURL[strings.LastIndex(serverURL, "/"):]
	h.Omits(t, "status and the log", broker.Ctl(t, "status").Succeeds()+broker.Stderr(), secretPath)
	broker.Kill()

	h.UntilEqual(t, "the contexts", owner.Contexts, contexts)
	h.UntilEqual(t, "the pages", owner.PageURLs, pages)
	neighbour.Signal(syscall.SIGUSR2)
	h.Contains(t, "the neighbour's output", neighbour.Succeeds(), "second form")
}
