package core_test

import (
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// profiles finds the browser profiles in a broker's folders, by the folder that Chrome makes in each.
func profiles(options h.BrokerOptions) []string {
	found := []string{}
	for _, root := range []string{options.TempDir, options.StateDir} {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Base(path) == "Default" {
				found = append(found, filepath.Dir(path))
			}
			return nil
		})
	}
	return found
}

func TestBrowserCrash(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t), h.NewSite(t, nil)
	lease, holder := broker.Lease(t, nil), broker.CtlLease(t)
	client := lease.Connect()
	client.Open(site.URL)
	crashed := profiles(broker.Options)

	broker.Descendants().Kill()
	h.Equal(t, "the end", lease.End().GetReason(), pb.EndReason_END_REASON_BROWSER_LOST)
	client.AwaitClosed()
	holder.Fails("browser")

	h.Equal(t, "a page on the new browser", broker.Connect(t).Open(site.URL).Title(), "form")
	h.Equal(t, "losses", broker.Metric(t, `browser_losses_total{backend="launch"}`), 1)
	h.Equal(t, "leases lost", broker.Metric(t, `leases_ended_total{reason="browser_lost"}`), 2)
	h.Until(t, "the crashed browser's profile to go", func() bool {
		now := profiles(broker.Options)
		return len(now) == 1 && now[0] != crashed[0]
	})
}

func TestKilledBroker(t *testing.T) {
	for _, backend := range []h.Backend{h.LaunchedChromium, h.LaunchedShell} {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			site, upstream := h.NewSite(t, nil), backend.Prepare(t)
			socket := "unix://" + filepath.Join(h.TempDir(t), "broker.sock")
			first := upstream.Start(t, h.BrokerOptions{Listen: socket})
			holder := first.CtlLease(t)
			holder.Connect().Open(site.URL).Send("Runtime.evaluate", h.P{"expression": "for (;;);"})
			browser, left := first.Descendants(), profiles(first.Options)
			if len(browser) == 0 || len(left) != 1 {
				t.Fatalf("the broker has %d processes and the profiles %v", len(browser), left)
			}
			first.Kill()
			browser.AwaitGone(t)

			again := first.Options
			again.Flags = nil
			second := upstream.Start(t, again)
			h.Until(t, "the old profile to go", func() bool {
				_, err := os.Stat(left[0])
				return os.IsNotExist(err)
			})
			holder.Fails()
			second.Stop()
			h.Equal(t, "profiles after a clean stop", profiles(again), []string{})
		})
	}
}

func TestDrain(t *testing.T) {
	t.Parallel()
	site := h.NewSite(t, nil)
	broker := h.StartBroker(t, "--max-leases", "1", "--drain-timeout", "10m")
	lease := broker.Lease(t, nil)
	waiting := broker.Request(t, &pb.Acquire{})
	h.UntilEqual(t, "a place in the queue", waiting.Position, 1)
	browser := broker.Descendants()

	broker.Signal(syscall.SIGTERM)
	h.Equal(t, "a waiting worker's answer", h.Reason(waiting.Err()), "DRAINING")
	h.Equal(t, "a new worker's answer", h.Reason(broker.Request(t, &pb.Acquire{}).Err()), "DRAINING")
	h.Equal(t, "ready", broker.Ready(), false)
	status, _ := h.Get(broker.URL("/healthz"))
	h.Equal(t, "/healthz", status, http.StatusOK)
	h.Equal(t, "a running lease's new page", lease.Connect().Open(site.URL).Title(), "form")
	lease.Release()
	broker.Succeeds()
	browser.AwaitGone(t)

	broker = h.StartBroker(t, "--drain-timeout", "100ms")
	lease, holder := broker.Lease(t, nil), broker.CtlLease(t)
	broker.Stop()
	h.Equal(t, "the end at the deadline", lease.End().GetReason(), pb.EndReason_END_REASON_SHUTDOWN)
	holder.Fails()
}

func writeFile(t *testing.T, name, text string, mode os.FileMode) string {
	path := filepath.Join(h.TempDir(t), name)
	h.Check(t, os.WriteFile(path, []byte(text), mode))
	return path
}

func TestRefusedStarts(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	t.Cleanup(func() { taken.Close() })
	config := func(text string) []string { return []string{"--config", writeFile(t, "broker.yaml", text, 0o600)} }
	everywhere := strings.Replace(h.Loopback(h.FreePort(t)), "127.0.0.1", "0.0.0.0", 1)
	notABrowser := writeFile(t, "chrome", "#!/bin/sh\necho 'libnss3.so is missing' >&2\nexit 127\n", 0o700)

	for name, c := range map[string]struct {
		flags, env []string
		says       string
	}{
		"UnknownFlag":     {flags: []string{"--max-lease", "1"}, says: "--max-lease"},
		"UnknownKey":      {flags: config("max-leeses: 3\n"), says: "max-leeses"},
		"BadValueInFile":  {flags: config("lease-ttl: soon\n"), says: "lease-ttl"},
		"BadVariable":     {env: []string{"BROKER_MAX_LEASES=many"}, says: "BROKER_MAX_LEASES"},
		"BadSize":         {flags: []string{"--max-backlog", "lots"}, says: "max-backlog"},
		"GRPCPortInUse":   {flags: []string{"--listen", taken.Addr().String()}, says: taken.Addr().String()},
		"HTTPPortInUse":   {flags: []string{"--http-listen", taken.Addr().String()}, says: taken.Addr().String()},
		"GRPCNotLoopback": {flags: []string{"--listen", everywhere}, says: "loopback"},
		"HTTPNotLoopback": {flags: []string{"--http-listen", everywhere}, says: "loopback"},
		"MissingBrowser":  {flags: []string{"--browser-path", "/nonexistent/chrome"}, says: "/nonexistent/chrome"},
		"BrokenBrowser":   {flags: []string{"--browser-path", notABrowser}, says: "libnss3.so is missing"},
		"BadEndpoint":     {flags: []string{"--attach", "ftp://127.0.0.1/x"}, says: "ftp://127.0.0.1/x"},
	} {
		t.Run(name, func(t *testing.T) {
			broker := h.BrokerOptions{Flags: c.flags, Env: c.env}.Spawn(t)
			broker.Fails(c.says)
			h.Equal(t, "temporary files", h.Entries(broker.Options.TempDir), []string{})
		})
	}
}

func TestSettingsAndDefaults(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "broker.yaml", "\ufeffmax-leases: 5\r\nlease-ttl: 41s\r\nallow-file-urls: true\r\n", 0o600)
	broker := h.BrokerOptions{
		Flags: []string{"--config", file, "--max-leases", "7"},
		Env:   []string{"BROKER_MAX_LEASES=6", "BROKER_LEASE_TTL=42s"},
	}.Start(t)
	lease, status := broker.Lease(t, nil), broker.Status(t)
	h.Equal(t, "the flag's value", status.GetMaxLeases(), 7)
	h.Equal(t, "the variable's value", lease.Grant().GetTtl().GetSeconds(), 42)
	page := lease.Connect().Open("file://" + writeFile(t, "form.html", h.Form, 0o644))
	h.Equal(t, "a file, as the config file allows", page.Title(), "form")

	h.Equal(t, "the browser found", status.GetBrowsers()[0].GetEndpoint(), testbrowser.HeadlessShell(t))
	h.Equal(t, "a warning about the sandbox", strings.Contains(broker.Stderr(), "sandbox"), os.Geteuid() == 0)
	h.Equal(t, "a mouse and no scroll bar, as under Playwright", page.Eval(`document.body.style.height = "9000px";
		[matchMedia("(hover: hover)").matches, innerWidth - document.documentElement.clientWidth].join()`), "true,0")
}
