package borrow_test

import (
	"fmt"
	"slices"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func testLogin(t *testing.T, w *world) {
	page := w.CtlLease(t, "--borrow").Connect().Open(w.site.URL)
	h.Equal(t, "the login", page.Eval(`fetch("/whoami").then(response => response.text())`), "login=owner")
	h.Equal(t, "localStorage", page.Eval("localStorage.draft"), "unsent")
	h.Equal(t, "the listed lease is borrowed", w.Leases(t)[0].GetOptions().GetBorrow(), true)
	h.Contains(t, "status", w.Ctl(t, "status").Succeeds(), "borrow")
	w.ownerKeptTheFocus(t)
}

func testClients(t *testing.T, w *world) {
	for _, library := range []string{"playwright", "puppeteer"} {
		out := w.Ctl(t, "run", "--borrow", "--", "node", "testdata/worker.js", library, w.site.URL).Succeeds()
		h.Equal(t, library, out, "0 pages\ntyped login=owner\nPNG\n1 pages")
	}
	w.ownerKeptTheFocus(t)
}

func testOwnerTabs(t *testing.T, w *world) {
	client, other := w.Lease(t, borrow).Connect(), w.Lease(t, borrow).Connect()
	client.Call("Target.setDiscoverTargets", h.P{"discover": true})
	page := client.Open(w.site.URL + "/own")
	client.Call("Target.setAutoAttach", h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})

	// The owner and another borrower open tabs while this lease's own are on their way.
	var created []func() (h.JSON, error)
	for range 2 {
		for _, opener := range []*h.CDP{w.owner, client, other} {
			created = append(created, opener.Send("Target.createTarget", h.P{"url": "about:blank", "background": true}))
		}
	}
	own, foreign := []string{page.TargetID}, []string{w.ownerTab.TargetID}
	for i, wait := range created {
		reply, err := wait()
		h.Check(t, err)
		id := reply.Get("targetId").Str()
		switch i % 3 {
		case 0:
			defer w.owner.Call("Target.closeTarget", h.P{"targetId": id})
			h.Equal(t, "the owner's new tab runs", w.owner.Attach(id).Eval("1"), "1")
			fallthrough
		case 2:
			foreign = append(foreign, id)
		default:
			own = append(own, id)
			client.AwaitEvent("Target.attachedToTarget", id)
		}
	}

	for _, via := range []h.Session{client.Session, page.Session} {
		listed := via.Call("Target.getTargets", h.P{"filter": []h.P{{}}}).JSON("", "")
		h.Contains(t, "the targets", listed, own...)
		h.Omits(t, "the targets", listed, append(foreign, "/private")...)
		for _, id := range foreign {
			for _, method := range []string{
				"Target.attachToTarget", "Target.activateTarget", "Target.closeTarget", "Browser.getWindowForTarget",
			} {
				h.Refused(t, method, via.Err(method, h.P{"targetId": id, "flatten": true}), "No target with given id")
			}
		}
	}
	h.Omits(t, "the events", client.Transcript(), append(foreign, "/private")...)

	// The lease's tab shares the owner's window, so moving it would move the owner's.
	window := w.owner.Call("Browser.getWindowForTarget", h.P{"targetId": w.ownerTab.TargetID})
	id := h.P{"windowId": window.Get("windowId")}
	_ = client.Err("Browser.setWindowBounds", h.P{"windowId": id["windowId"], "bounds": h.P{"width": 555, "height": 444}})
	h.Equal(t, "the owner's window", w.owner.Call("Browser.getWindowBounds", id).Get("bounds").Str(),
		window.Get("bounds").Str())
	_ = client.Err("Target.activateTarget", h.P{"targetId": page.TargetID})
	_ = page.Err("Page.bringToFront", nil)
	w.ownerKeptTheFocus(t)

	client.Call("Browser.close", nil)
	h.Equal(t, "the other borrower's tabs", len(other.Pages()), 2)
}

func testProfile(t *testing.T, w *world) {
	const permission = `navigator.permissions.query({name: "%s"}).then(status => status.state)`
	state := func(name string) string { return w.ownerTab.Eval(fmt.Sprintf(permission, name)) }
	w.owner.Call("Browser.setPermission", h.P{"permission": h.P{"name": "midi"}, "setting": "granted"})
	client, before := w.Lease(t, borrow).Connect(), state("geolocation")
	page := client.Open(w.site.URL)
	ownerContext := w.ownerTab.Context()

	for _, via := range []h.Session{client.Session, page.Session} {
		for method, params := range map[string]h.P{
			"Storage.clearCookies":           nil,
			"Network.clearBrowserCookies":    nil,
			"Storage.clearDataForOrigin":     {"origin": w.site.URL, "storageTypes": "all"},
			"Storage.clearDataForStorageKey": {"storageKey": w.site.URL + "/", "storageTypes": "all"},
			"DOMStorage.clear":               {"storageId": h.P{"storageKey": w.site.URL + "/", "isLocalStorage": true}},
			"Target.disposeBrowserContext":   {"browserContextId": ownerContext},
		} {
			h.Refused(t, method, via.Err(method, params))
		}
		h.Refused(t, "clearing cookies by id", via.Err("Storage.clearCookies", h.P{"browserContextId": ownerContext}))
		// These may be refused, or confined to the lease's tabs.
		_ = via.Err("Browser.grantPermissions", h.P{"permissions": []string{"geolocation"}})
		h.Equal(t, "a permission that the lease granted", state("geolocation"), before)
		_ = via.Err("Browser.resetPermissions", nil)
		h.Equal(t, "a permission that the owner granted", state("midi"), "granted")
	}

	downloads := h.TempDir(t)
	w.owner.Call("Browser.setDownloadBehavior", h.P{"behavior": "allow", "downloadPath": downloads})
	_ = client.Err("Browser.setDownloadBehavior", h.P{"behavior": "deny", "eventsEnabled": true})
	_ = page.Err("Page.setDownloadBehavior", h.P{"behavior": "deny"})
	w.ownerTab.Eval(`Object.assign(document.createElement("a"), {href: "/whoami", download: "mine.txt"}).click()`)
	h.UntilEqual(t, "the owner's download", func() []string { return h.Entries(downloads) },
		[]string{downloads + "/mine.txt"})
	h.Omits(t, "the events", client.Transcript(), "mine.txt")
}

func testContextOptions(t *testing.T, w *world) {
	const probe = `[innerWidth, navigator.userAgent, navigator.language, ` +
		`Intl.DateTimeFormat().resolvedOptions().timeZone].join()`
	before := w.ownerTab.Eval(probe)
	// Each option either applies to the lease's tabs alone, or is refused.
	for want, options := range map[string]*pb.ContextOptions{
		"611,":       {Viewport: &pb.Viewport{Width: 611, Height: 400}},
		"Borrower/1": {UserAgent: "Borrower/1"},
		"de-CH":      {Locale: "de-CH"},
		"Asia/Tokyo": {TimeZone: "Asia/Tokyo"},
	} {
		hold := w.Request(t, &pb.Acquire{Options: &pb.LeaseOptions{Borrow: true, Context: options}})
		select {
		case <-hold.Done:
			h.Refused(t, want, hold.Err(), "borrow")
		case <-hold.Granted:
			h.Contains(t, "the lease's tab", hold.Connect().Open(w.site.URL).Eval(probe), want)
			h.Equal(t, "the owner's tab", w.ownerTab.Eval(probe), before)
			hold.Release()
		}
	}
}

func testPopups(t *testing.T, w *world) {
	client := w.Lease(t, borrow).Connect()
	client.Call("Target.setDiscoverTargets", h.P{"discover": true})
	page := client.Open(w.site.URL + "/own")
	w.ownerTab.Eval(`globalThis.popup = open("/private-popup"); 0`)
	defer w.ownerTab.Eval("popup.close()")

	page.Eval(`void open("/plain")`)
	page.Eval(`void open("/noopener", "", "noopener")`)
	page.Eval(`Object.assign(document.createElement("a"), {href: "/link", target: "_blank", rel: "noreferrer"}).click()`)
	noopener := client.Attach(client.AwaitTarget("page", w.site.URL+"/noopener").ID)
	noopener.AwaitLoad(w.site.URL + "/noopener")
	noopener.Eval(`void open("/second-hand", "", "noopener")`)
	client.Call("Target.closeTarget", h.P{"targetId": page.TargetID})

	var want []string
	for _, path := range []string{"/link", "/noopener", "/plain", "/second-hand"} {
		want = append(want, w.site.URL+path)
	}
	h.UntilEqual(t, "the adopted popups", client.PageURLs, want)
	h.Omits(t, "the events", client.Transcript(), "/private")

	// A page that asks to stay must not outlive its lease.
	noopener.Eval("onbeforeunload = event => event.preventDefault()")
}

func testCrashRecovery(t *testing.T, w *world) {
	client := w.Lease(t, borrow).Connect()
	client.Open(w.site.URL + "/leased").Eval(`void open("/leased-popup", "", "noopener")`)
	client.AwaitTarget("page", w.site.URL+"/leased-popup")
	client.Open(w.site.URL + "/last") // by its reply, the popup's record is on the disk too
	w.Kill()

	// The same URL as a leased tab's, so that only an id tells them apart.
	twin := w.owner.Open(w.site.URL + "/leased")
	w.Broker = w.upstream.Start(w.t, h.BrokerOptions{Flags: []string{"--allow-borrow"}, StateDir: w.Options.StateDir})
	h.UntilEqual(t, "the tabs", w.sitePages,
		slices.Sorted(slices.Values(append([]string{w.site.URL + "/leased"}, w.pages...))))
	h.Equal(t, "the owner's twin", twin.Title(), "form")
	w.owner.Call("Target.closeTarget", h.P{"targetId": twin.TargetID})
}
