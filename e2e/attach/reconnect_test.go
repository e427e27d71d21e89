package attach_test

import (
	"fmt"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestBrowserRestart(t *testing.T) {
	t.Parallel()
	site, port := h.NewSite(t, nil), h.FreePort(t)
	chrome := testbrowser.StartChrome(t, testbrowser.Options{Port: port})
	broker, byURL := h.StartBroker(t, "--attach", fmt.Sprint(port)), h.StartBroker(t, "--attach", chrome.URL)
	holder := broker.CtlLease(t)

	chrome.Kill()
	holder.Fails("browser")
	h.UntilEqual(t, "readiness", broker.Ready, false)
	waiting := broker.Request(t, &pb.Acquire{})
	h.UntilEqual(t, "a place in the queue", waiting.Position, 1)
	h.Until(t, "a failed attempt", func() bool { return broker.Metric(t, "browser_connect_failures_total") > 0 })
	doctor := broker.Ctl(t, "doctor")
	h.Equal(t, "doctor's exit code", doctor.Wait(), 1)
	h.Contains(t, "doctor", doctor.Stdout(), fmt.Sprint(port), "remote-debugging")

	testbrowser.StartChrome(t, testbrowser.Options{Port: port})
	h.Equal(t, "the waiting worker's page", waiting.Connect().Open(site.URL).Title(), "form")
	h.Equal(t, "ready", broker.Ready(), true)

	// A URL with the browser's id is dead for good, so the log names a form that lasts.
	byURL.AwaitStderr(fmt.Sprintf(`--attach (%d|http://127.0.0.1:%[1]d)`, port))
	h.Equal(t, "ready on a dead URL", byURL.Ready(), false)
}

func TestUnreachableEndpoint(t *testing.T) {
	t.Parallel()
	address := h.Loopback(h.FreePort(t))
	broker := h.BrokerOptions{Flags: []string{"--attach", "http://" + address + "/?token=hunter2"}}.Spawn(t)
	broker.AwaitStderr(address + `.*refused`)
	h.Equal(t, "ready", broker.Ready(), false)
	h.Omits(t, "the log", broker.Stderr(), "hunter2")
}

func TestSilentlyDeadLink(t *testing.T) {
	t.Parallel()
	site, chrome := h.NewSite(t, nil), testbrowser.StartChrome(t, testbrowser.Options{})
	owner, relay := h.Dial(t, chrome.URL), h.NewRelay(t, h.Loopback(chrome.Port))
	broker := h.StartBroker(t, "--attach", "http://"+relay.Addr, "--browser-timeout", "3s")
	lease := broker.Lease(t, nil)
	client := lease.Connect()

	relay.Freeze()
	h.Equal(t, "the end", lease.End().GetReason(), pb.EndReason_END_REASON_BROWSER_LOST)
	client.AwaitClosed()
	reaches(t, broker, owner, site)
	h.Equal(t, "connections made", broker.Metric(t, `browser_connects_total{backend="cdp"}`), 2)
}
