package harness

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ysmood/gson"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// Backend is one way for a broker to get a browser. A suite that runs over several takes a table of them.
type Backend struct {
	Name string
	// Prepare starts what must run before the broker. It lasts until the test ends.
	Prepare func(t testing.TB) Upstream
}

// Upstream is a backend that is ready for brokers, one after another or several at once.
type Upstream struct {
	Flags    []string // that send a broker there
	OwnerURL string   // the browser's own WebSocket, which bypasses the broker; empty for a launched browser
	// ResumesEarly says that the browser has another client which resumes new targets. Chrome starts a popup or a shared
	// or service worker at the first resume, so these may run before the broker or a worker has prepared them.
	ResumesEarly bool
	// Started, if set, runs between a broker's start and its readiness.
	Started func(t testing.TB, b *Broker)
}

// Start starts a broker on the backend and waits until it is ready.
func (u Upstream) Start(t testing.TB, options BrokerOptions) *Broker {
	t.Helper()
	options.Flags = slices.Concat(u.Flags, options.Flags)
	b := options.Spawn(t)
	if u.Started != nil {
		u.Started(t, b)
	}
	b.AwaitReady()
	return b
}

// The backends.
var (
	LaunchedShell    = launched("launched-shell", testbrowser.HeadlessShell)
	LaunchedChromium = launched("launched-chromium", testbrowser.Chromium)
	AttachedShell    = attached("cdp-shell", testbrowser.HeadlessShell)
	AttachedChromium = attached("cdp-chromium", testbrowser.Chromium)
	PlaywrightServer = Backend{"playwright", preparePlaywright}
)

func launched(name string, binary func(testing.TB) string) Backend {
	return Backend{name, func(t testing.TB) Upstream { return Upstream{Flags: []string{"--browser-path", binary(t)}} }}
}

func attached(name string, binary func(testing.TB) string) Backend {
	return Backend{name, func(t testing.TB) Upstream {
		// The headless shell keeps cross-site frames in their parent's process unless it is told otherwise.
		chrome := testbrowser.StartChrome(t, testbrowser.Options{Binary: binary(t), Args: []string{"--site-per-process"}})
		return Upstream{Flags: []string{"--attach", chrome.URL}, OwnerURL: chrome.URL}
	}}
}

// preparePlaywright gives the server's browser a debugging port too, through which a test can watch as its owner.
func preparePlaywright(t testing.TB) Upstream {
	port, wrapper := FreePort(t), filepath.Join(TempDir(t), "browser")
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' --remote-debugging-port=%d --site-per-process \"$@\"\n",
		testbrowser.HeadlessShell(t), port)
	Check(t, os.WriteFile(wrapper, []byte(script), 0o700))
	server := testbrowser.StartPlaywrightServer(t, testbrowser.PlaywrightOptions{Binary: wrapper})
	return Upstream{
		Flags: []string{"--attach", server.URL}, OwnerURL: Discover(t, "http://"+Loopback(port)), ResumesEarly: true,
	}
}

// Discover asks a DevTools HTTP endpoint for its WebSocket URL.
func Discover(t testing.TB, base string) (url string) {
	t.Helper()
	Eventually(t, "discovery at "+base, func() error {
		status, body := Get(base + "/json/version")
		if status != http.StatusOK {
			return fmt.Errorf("status %d: %s", status, body)
		}
		url = gson.NewFrom(body).Get("webSocketDebuggerUrl").Str()
		return nil
	})
	return url
}
