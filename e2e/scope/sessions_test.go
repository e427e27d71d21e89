package scope_test

import (
	"fmt"
	"slices"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

var pausing = h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}

func testConnections(t *testing.T, w *world) {
	lease := w.Lease(t, nil)
	first, second := lease.Connect(), lease.Connect()
	page := first.Open(w.site.URL)
	same := second.Attach(page.TargetID)
	page.Eval(`globalThis.log = []`)
	h.Refused(t, "another connection's session", second.On(page.SessionID).Err("Page.enable", nil), "-32001")

	var replies []func() (h.JSON, error)
	for i := range 200 {
		replies = append(replies, same.Send("Runtime.evaluate", h.P{"expression": fmt.Sprintf("log.push(%d) - 1", i)}))
	}
	for i, wait := range replies {
		reply, err := wait()
		h.Check(t, err)
		h.Equal(t, "a command's place in the order", reply.Get("result.value").Int(), i)
	}

	page.Call("Runtime.enable", nil)
	same.Eval(`console.log("only for the first")`)
	first.AwaitEvent("Runtime.consoleAPICalled", "only for the first")
	h.Equal(t, "events of a domain that only the other connection enabled",
		len(second.Events("Runtime.consoleAPICalled")), 0)

	kept := second.NewContext()
	second.Call("Target.createBrowserContext", h.P{"disposeOnDetach": true})
	listed := w.Listed(t, lease.ID())
	h.Equal(t, "contexts, pages and connections",
		[]int32{listed.GetContexts(), listed.GetPages(), listed.GetConnections()}, []int32{3, 1, 2})
	second.Close()
	h.UntilEqual(t, "the contexts after a connection closed", first.Contexts, []string{kept})

	first.Call("Target.detachFromTarget", h.P{"sessionId": page.SessionID})
	first.AwaitEvent("Target.detachedFromTarget", page.SessionID)
	h.Refused(t, "a detached session", page.Err("Page.enable", nil), "-32001")
	first.Close()
	h.Equal(t, "the page after all connections closed", lease.Connect().Attach(page.TargetID).Eval("log.length"), "200")
}

func attachments(client *h.CDP, targetID string) []h.Message {
	return slices.DeleteFunc(client.Events("Target.attachedToTarget"), func(m h.Message) bool {
		return m.Params.Get("targetInfo.targetId").Str() != targetID
	})
}

func testAutoAttach(t *testing.T, w *world) {
	stalled := w.Connect(t)
	stalled.Call("Target.setAutoAttach", pausing)
	stalled.Call("Target.createTarget", h.P{"url": w.site.URL + "/never-resumed"})

	// A lease that never resumes its pages holds up nobody else's, nor the owner's.
	neighbour := w.Connect(t)
	neighbour.Open(w.site.URL).Eval(`void open("/popup")`)
	neighbour.Attach(neighbour.AwaitTarget("page", w.site.URL+"/popup").ID).AwaitLoad(w.site.URL + "/popup")
	w.private(t)
	h.Equal(t, "attach events of the stalled lease", len(stalled.Events("Target.attachedToTarget")), 1)

	lease := w.Lease(t, nil)
	first, second := lease.Connect(), lease.Connect()
	opener := lease.Connect().Open(w.site.URL)
	for _, client := range []*h.CDP{first, second} {
		client.Call("Target.setAutoAttach", pausing)
		h.Equal(t, "attach events for an older page, before the reply", len(attachments(client, opener.TargetID)), 1)
	}
	created := first.Call("Target.createTarget", h.P{"url": "about:blank"}).Get("targetId").Str()
	h.Equal(t, "attach events for a new page, before the reply", len(attachments(first, created)), 1)

	// A popup waits, so that each connection can prepare it.
	opened := opener.Send("Runtime.evaluate", h.P{"expression": `void open("/paused")`, "userGesture": true})
	var popups []h.Page
	for i, client := range []*h.CDP{first, second} {
		event := client.AwaitEvent("Target.attachedToTarget", `"openerId":"`+opener.TargetID)
		h.Equal(t, "the popup waits", event.Params.Get("waitingForDebugger").Bool(), true)
		popup := h.Page{Session: client.On(event.Params.Get("sessionId").Str())}
		popup.Call("Page.enable", nil)
		popup.Call("Page.addScriptToEvaluateOnNewDocument", h.P{"source": fmt.Sprintf("globalThis.prepared%d = true", i)})
		popups = append(popups, popup)
	}
	for _, popup := range popups {
		popup.Send("Runtime.runIfWaitingForDebugger", nil)
	}
	_, err := opened()
	h.Check(t, err)
	popups[0].AwaitLoad(w.site.URL + "/paused")
	if !w.ResumesEarly {
		h.Equal(t, "both connections prepared the popup", popups[0].Eval("prepared0 && prepared1"), "true")
	}
	for _, client := range []*h.CDP{first, second} {
		h.Equal(t, "attach events in all", len(client.Events("Target.attachedToTarget")), 3)
	}

	// A connection that goes away lets go of what it kept waiting.
	first.Close()
	second.Close()
	opener.Eval(`globalThis.late = open("/late"); 0`)
	opener.AwaitTrue(`late.document.title === "form"`)
}

// testNewTabs opens tabs in a process of their own, as a link with a target does. Their navigation has begun by the
// time that anyone attaches.
func testNewTabs(t *testing.T, w *world) {
	if w.ResumesEarly {
		t.Skip("the browser's other client starts the tabs")
	}
	lease := w.Lease(t, swiss)
	opener, client := lease.Connect().Open(w.site.URL), lease.Connect()
	client.Call("Target.setAutoAttach", pausing)
	open := func(name string) (tab h.Page, sessionID, url string) {
		url, seen := w.site.URL+"/site/page.html?"+name, len(client.Events("Target.attachedToTarget"))
		opener.Eval(fmt.Sprintf(`void open(%q, "", "noopener")`, url))
		h.Until(t, "the attach event", func() bool { return len(client.Events("Target.attachedToTarget")) > seen })
		sessionID = client.Events("Target.attachedToTarget")[seen].Params.Get("sessionId").Str()
		return h.Page{Session: client.On(sessionID)}, sessionID, url
	}

	tab, sessionID, url := open("prepared")
	early := tab.Send("Runtime.evaluate", h.P{"expression": "location.href"})
	tab.Call("Runtime.runIfWaitingForDebugger", nil)
	reply, err := early()
	h.Check(t, err)
	h.Equal(t, "where a command from before the start ran", reply.Get("result.value").Str(), "about:blank")
	tab.AwaitLoad(url)
	h.Equal(t, "the first script", tab.Eval("report"), swissReport)
	tab.Call("Page.close", nil)
	client.AwaitEvent("Target.detachedFromTarget", sessionID)

	for name, letGo := range map[string]func(sessionID string){
		"detached": func(sessionID string) {
			client.On(sessionID).Call("Runtime.runIfWaitingForDebugger", nil)
			client.Call("Target.detachFromTarget", h.P{"sessionId": sessionID})
		},
		"detached-while-paused": func(sessionID string) {
			client.Call("Target.detachFromTarget", h.P{"sessionId": sessionID})
		},
		"turned-off": func(string) {
			client.Call("Target.setAutoAttach", h.P{"autoAttach": false, "waitForDebuggerOnStart": false})
			client.Call("Target.setAutoAttach", pausing)
		},
	} {
		_, sessionID, url := open(name)
		letGo(sessionID)
		client.AwaitEvent("Target.detachedFromTarget", sessionID)
		opener.AwaitTarget("page", url)
	}
	_, _, url = open("disconnected")
	client.Close()
	opener.AwaitTarget("page", url)
}

// testOffline needs the broker's own sessions to stay, since one that leaves a page puts it online.
func testOffline(t *testing.T, w *world) {
	offline := h.P{"offline": true, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
	client := w.Connect(t)
	page := client.Open(w.site.URL)
	page.Call("Network.enable", nil)
	page.Call("Network.emulateNetworkConditions", offline)

	neighbour := w.Lease(t, swiss)
	neighbour.Connect().Call("Target.setAutoAttach", pausing)
	neighbour.Release()
	w.AwaitGone(t, neighbour.ID())
	client.Call("Browser.getWindowForTarget", h.P{"targetId": page.TargetID})
	client.Open(w.site.URL) // by now the page has heard of any session that left
	h.Equal(t, "navigator.onLine", page.Eval("navigator.onLine"), "false")
}

func testClose(t *testing.T, w *world) {
	neighbour := w.Connect(t).Open(w.site.URL)
	for _, onPage := range []bool{false, true} {
		lease := w.Lease(t, nil)
		client, other := lease.Connect(), lease.Connect()
		via := client.Session
		if onPage {
			via = client.Open(w.site.URL).Session
		}
		via.Call("Browser.close", nil)
		client.AwaitClosed()
		other.AwaitClosed()
		h.Equal(t, "the end", lease.End().GetReason(), pb.EndReason_END_REASON_RELEASED)
		w.AwaitGone(t, lease.ID())
	}

	client := w.Connect(t)
	client.Call("Target.setDiscoverTargets", h.P{"discover": true})
	crashing := client.Open(w.site.URL)
	crashing.Send("Page.crash", nil)
	client.AwaitEvent("Target.targetCrashed", crashing.TargetID)
	h.Equal(t, "a new page after a crash", client.Open(w.site.URL).Title(), "form")
	h.Equal(t, "the neighbour's page", neighbour.Title(), "form")
}

// A hidden page outlives its context in Chrome, and ends with the session that made it.
func testHiddenPages(t *testing.T, w *world) {
	lease := w.Lease(t, nil)
	first, second := lease.Connect(), lease.Connect()
	first.Open(w.site.URL)
	hide := func(client *h.CDP) string {
		return client.Call("Target.createTarget", h.P{"url": "about:blank", "hidden": true}).Get("targetId").Str()
	}
	gone := func(client *h.CDP, id string) func() bool {
		return func() bool { return client.Err("Target.getTargetInfo", h.P{"targetId": id}) != nil }
	}
	kept, dropped := hide(first), hide(second)
	second.Close()
	h.Until(t, "the end of the closed connection's page", gone(first, dropped))
	h.Equal(t, "the other connection's page is gone", gone(first, kept)(), false)

	first.Call("Browser.close", nil)
	if w.OwnerURL != "" {
		h.Until(t, "the end of the page with its lease", gone(h.Dial(t, w.OwnerURL), kept))
	}
}
