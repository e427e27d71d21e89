package tunnel_test

import (
	"os"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// loadFromAfar visits each URL from a worker on another host, which serves "worker" on localhost:3000 and db:3000.
func loadFromAfar(t *testing.T, b *h.Broker, flags []string, urls ...string) (seen []string, stderr string) {
	t.Helper()
	_, err := os.Stat("testdata/visit.js") // tells go test that the result depends on it
	h.Check(t, err)
	args := append(append(append([]string{"run"}, flags...), "--", "node", "testdata/visit.js"), urls...)
	worker := b.CtlCommand(args...).Isolated().Start(t)
	return strings.Split(worker.Succeeds(), "\n"), worker.Stderr()
}

func attach(t *testing.T, endpoint string, flags ...string) *h.Broker {
	return h.BrokerOptions{Listen: h.UnixSocket(t), Flags: append(flags, "--attach", endpoint)}.Start(t)
}

func TestAttachedOnThisHost(t *testing.T) {
	t.Parallel()
	open := serve(t, h.HTML("open"))

	t.Run("OwnersNamesStay", func(t *testing.T) {
		chrome := testbrowser.StartChrome(t, testbrowser.Options{
			Binary: testbrowser.Chromium(t), Args: []string{"--host-resolver-rules=MAP owners.test " + hostIP},
		})
		b := attach(t, chrome.URL, "--allow-borrow")
		h.Equal(t, "contexts left by the probe", h.Dial(t, chrome.URL).Contexts(), []string{})
		seen, stderr := loadFromAfar(t, b, nil, "http://localhost:3000/", "http://owners.test:"+open)
		h.Equal(t, "the pages", seen, []string{"worker", "open"})
		h.Omits(t, "stderr", stderr, "tunnel")
		seen, _ = loadFromAfar(t, b, []string{"--expose", "db"}, "http://db:3000/", "http://"+hostIP+":"+open)
		h.Equal(t, "the pages with --expose", seen, []string{"worker", "open"})

		b.CtlLease(t, "--borrow").AwaitStderr("no tunnel.*borrowed")
		b.Ctl(t, "lease", "--borrow", "--expose", "db").Fails("--expose", "borrowed")
	})

	t.Run("PlaywrightServer", func(t *testing.T) {
		server := testbrowser.StartPlaywrightServer(t, testbrowser.PlaywrightOptions{Binary: testbrowser.HeadlessShell(t)})
		seen, _ := loadFromAfar(t, attach(t, server.URL), nil, "http://localhost:3000/")
		h.Equal(t, "the page", seen, []string{"worker"})
	})

	t.Run("AnUnknownProxyMeansNoTunnel", func(t *testing.T) {
		script := "http://127.0.0.1:" +
			serve(t, h.HTML(`function FindProxyForURL() { return "PROXY `+recordingProxy(t)+`" }`))
		chrome := testbrowser.StartChrome(t, testbrowser.Options{
			Binary: testbrowser.Chromium(t), Args: []string{"--proxy-pac-url=" + script},
		})
		holder := attach(t, chrome.URL).CtlLease(t)
		holder.AwaitStderr("no tunnel.*proxy settings of its own")
		h.Equal(t, "the page", load(holder.Connect().Open("about:blank"), "http://far.test/"), "proxied http://far.test/")
	})

	t.Run("OwnersProxyStays", func(t *testing.T) {
		chrome := testbrowser.StartChrome(t, testbrowser.Options{Args: []string{"--proxy-server=" + recordingProxy(t)}})
		seen, _ := loadFromAfar(t, attach(t, chrome.URL), nil, "http://localhost:3000/", "http://far.test/")
		h.Equal(t, "the pages", seen, []string{"worker", "proxied http://far.test/"})
	})
}

// farBrowser becomes the browser, whose port it publishes on the cable.
const farBrowser = `node -e 'net.createServer(c => stream.pipeline(c, net.connect(9222, "127.0.0.1"), c, () => {}))
	.listen(9222, "10.8.0.2", () => console.log("published"))' &
exec "$@"`

func TestAttachedOnAnotherHost(t *testing.T) {
	t.Parallel()
	chrome := h.Command{Path: "nsenter", Args: []string{
		"--net=" + os.Getenv("FAR"), "sh", "-c", farBrowser, "sh", testbrowser.HeadlessShell(t), "--no-sandbox",
		"--disable-background-networking", "--remote-debugging-port=9222", "--user-data-dir=" + h.TempDir(t),
	}}.Start(t)
	t.Cleanup(chrome.KillGroup)
	chrome.AwaitStdout("published")
	path := strings.TrimSpace(chrome.AwaitStderr(`/devtools/browser/\S+\s`))
	endpoint := "ws://" + h.NewRelay(t, "10.8.0.2:9222").Addr + path // on loopback, like a container's published port

	b := attach(t, endpoint)
	seen, stderr := loadFromAfar(t, b, nil, "http://localhost:3000/", "http://localhost:3000/")
	h.Equal(t, "the pages", seen, []string{"net::ERR_CONNECTION_REFUSED", "net::ERR_CONNECTION_REFUSED"})
	h.Equal(t, "notices in "+stderr, strings.Count(stderr, "--tunnel-host"), 1)
	h.Equal(t, "the browser's capability", b.Status(t).GetBrowsers()[0].GetCapabilities().GetTunnel(), false)
	b.Ctl(t, "lease", "--expose", "db").Fails("--expose", "--tunnel-host")

	b = attach(t, endpoint, "--tunnel-host", "10.8.0.1")
	seen, _ = loadFromAfar(t, b, nil, "http://localhost:3000/")
	h.Equal(t, "the page with --tunnel-host", seen, []string{"worker"})
	h.Equal(t, "the browser's capability", b.Status(t).GetBrowsers()[0].GetCapabilities().GetTunnel(), true)
}
