package extension_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func stoppedByOwner(t *testing.T, lease *h.Hold, how string) {
	t.Helper()
	h.Equal(t, "the reason", lease.End().GetReason(), pb.EndReason_END_REASON_STOPPED_BY_OWNER)
	h.Contains(t, "the message", lease.End().GetMessage(), how)
}

// testBanner clicks with the real mouse, since no API reaches the banner.
func testBanner(t *testing.T, w *world) {
	lease, idle := w.Lease(t, borrow), w.Lease(t, borrow)
	lease.Connect().Open(w.site.URL).Eval("onbeforeunload = event => event.preventDefault()")

	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", w.Chrome.PID))
	h.Check(t, err)
	display := regexp.MustCompile(`\bDISPLAY=:\d+`).Find(environment)
	h.Until(t, "the banner to be dismissed", func() bool {
		// Its close button is at the right, just above the page.
		x, y := w.ownerTab.Eval("screenX + outerWidth - 32"), w.ownerTab.Eval("screenY + outerHeight - innerHeight - 30")
		if top, _ := strconv.Atoi(w.ownerTab.Eval("outerHeight - innerHeight")); top > 120 {
			h.Command{Path: "xdotool", Args: []string{"mousemove", x, y, "click", "1"}, Env: []string{string(display)}}.
				Start(t).Succeeds()
		}
		return w.Listed(t, lease.ID()).GetState() != pb.LeaseState_LEASE_STATE_ACTIVE
	})
	stoppedByOwner(t, lease, "banner")
	h.Equal(t, "a lease that had no tab", idle.Connect().Open(w.site.URL).Title(), "form")
}

func testGroupsAndPopups(t *testing.T, w *world) {
	const markup = `<img src=x onerror=alert(1)>`
	popup := w.openPopup(t)
	popup.awaitText("Connected", "No worker")
	first := w.Lease(t, &pb.LeaseOptions{Borrow: true, Labels: map[string]string{"job": markup}})
	second, client := w.Lease(t, borrow), first.Connect()
	page := client.Open(w.site.URL + "/first")
	second.Connect().Open(w.site.URL + "/second")
	page.Eval(`document.title = "<b>bold</b>"; void open("/popup", "", "noopener")`)
	client.AwaitTarget("page", w.site.URL+"/popup")

	h.UntilEqual(t, "the groups", func() string {
		return popup.Eval(`chrome.tabs.query({url: "http://*/*"}).then(tabs => Promise.all(tabs.map(async tab =>
			new URL(tab.url).pathname + " " + (tab.groupId < 0 ? "none" : (await chrome.tabGroups.get(tab.groupId)).title)
		))).then(lines => lines.sort().join())`)
	}, fmt.Sprintf("/first %[1]s,/popup %[1]s,/private none,/second lease · %[2]s", markup+" · "+first.ID(), second.ID()))
	h.Equal(t, "the tab in front", popup.frontTab(), w.site.URL+"/private")
	popup.awaitText(markup, first.ID(), second.ID(), "<b>bold</b>")

	page.Eval(`open("/window", "", "width=300,height=300"); void open("/orphan"); close()`)
	client.AwaitTarget("page", w.site.URL+"/window")
}

func testSharedTab(t *testing.T, w *world) {
	w.Ctl(t, "lease", "--borrow", "--shared-tab").Fails("Share this tab")
	popup := w.openPopup(t)
	share := func() {
		popup.click("Share this tab")
		popup.awaitText("waiting for a worker")
	}
	take := func(client *h.CDP) h.Page {
		h.Equal(t, "the lease's pages", client.PageURLs(), []string{w.site.URL + "/private"})
		return client.Attach(w.ownerTab.TargetID)
	}

	share()
	popup.click("Take back")
	popup.awaitText("Share this tab")
	w.Ctl(t, "lease", "--borrow", "--shared-tab").Fails("Share this tab")

	share()
	h.Equal(t, "the pages of a lease that did not ask", len(w.Lease(t, borrow).Connect().Pages()), 0)
	holder := w.CtlLease(t, "--borrow", "--shared-tab")
	popup.awaitText("A worker is using this tab", "your tab")
	client := holder.Connect()
	page := take(client)
	page.Call("Emulation.setUserAgentOverride", h.P{"userAgent": "Worker"})
	h.Equal(t, "the owner's page", page.Eval(`open("/from-shared"); untouched`), "true")
	client.AwaitTarget("page", w.site.URL+"/from-shared")
	w.Ctl(t, "lease", "--borrow", "--shared-tab").Fails("another lease")
	client.Call("Browser.close", nil)
	w.AwaitGone(t, holder.ID)
	h.Contains(t, "the tab's user agent afterwards", w.ownerTab.Eval("navigator.userAgent"), "Chrome/")

	for _, method := range []string{"Target.closeTarget", "Page.close"} {
		share()
		client := w.Lease(t, sharedTab).Connect()
		take(client).Send(method, h.P{"targetId": w.ownerTab.TargetID})
		h.UntilEqual(t, "the lease's pages after "+method, func() int { return len(client.Pages()) }, 0)
	}

	// A broker that takes over the ledger, and sees all tabs, must find no record of this one.
	share()
	w.Lease(t, sharedTab).Connect().Open(w.site.URL)
	w.Kill()
	popup.awaitText("Waiting for the broker")
	state := w.Dir + "/.."
	h.BrokerOptions{Flags: []string{"--attach", w.OwnerURL, "--allow-borrow"}, StateDir: state}.Start(t).Stop()
	w.startBroker()
}

func testStopButtons(t *testing.T, w *world) {
	popup := w.openPopup(t)
	first, second := w.Lease(t, borrow), w.Lease(t, borrow)
	first.Connect().Open(w.site.URL + "/first")
	page := second.Connect().Open(w.site.URL + "/second")
	popup.click("Stop")
	stoppedByOwner(t, first, "in the extension")
	w.AwaitGone(t, first.ID())
	h.Equal(t, "the other lease's tab", page.Title(), "form")

	popup.click("Stop all")
	stoppedByOwner(t, second, "in the extension")
	popup.awaitText("Stopped")
	h.Until(t, "the broker not to be ready", func() bool { return !w.Ready() })
	waiting := w.Request(t, &pb.Acquire{Options: borrow})
	h.UntilEqual(t, "a worker's place in the queue", waiting.Position, 1)
	popup.click("Resume")
	waiting.Grant()
}

// testWorkerRestart has no popup open, which would start the service worker again at once.
func testWorkerRestart(t *testing.T, w *world) {
	lease := w.Lease(t, borrow)
	lease.Connect().Open(w.site.URL).Eval("onbeforeunload = event => event.preventDefault()")
	w.owner.Call("Target.closeTarget", h.P{"targetId": w.worker().ID})
	h.Equal(t, "the reason", lease.End().GetReason(), pb.EndReason_END_REASON_BROWSER_LOST)
	h.Equal(t, "a new lease's tab", w.Lease(t, borrow).Connect().Open(w.site.URL).Title(), "form")
}

// testDetached has the owner take a leased tab to a page of Chrome's own, where Chrome detaches every extension.
func testDetached(t *testing.T, w *world) {
	lease := w.Lease(t, borrow)
	client := lease.Connect()
	client.Open(w.site.URL + "/stays")
	w.owner.Call("Target.closeTarget", h.P{"targetId": client.Open(w.site.URL).TargetID})
	h.UntilEqual(t, "the lease's pages", client.PageURLs, []string{w.site.URL + "/stays"})
	h.Equal(t, "the warnings for a tab that closes", lease.Warnings(), "")
	page := client.Open(w.site.URL + "/detached")
	w.owner.Attach(page.TargetID).Send("Page.navigate", h.P{"url": "chrome://version"})
	client.AwaitEvent("Inspector.detached", "password manager")
	h.Until(t, "the worker's warning",
		func() bool { return strings.Contains(lease.Warnings(), "a tab was closed, because") })
	h.UntilEqual(t, "the lease's pages", client.PageURLs, []string{w.site.URL + "/stays"})
}
