package scope_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// names are the ids by which a command can reach a page.
type names struct {
	target, context, session string
	window                   int
}

var missing = names{strings.Repeat("A", 32), strings.Repeat("B", 32), strings.Repeat("C", 32), 987654321}

type command struct {
	method string
	params h.P
}

func (n names) commands(origin string) []command {
	bounds := h.P{"windowState": "minimized"}
	cookies := []h.P{{"name": "who", "value": "intruder", "url": origin}}
	return []command{
		{"Target.getTargetInfo", h.P{"targetId": n.target}},
		{"Target.attachToTarget", h.P{"targetId": n.target, "flatten": true}},
		{"Target.activateTarget", h.P{"targetId": n.target}},
		{"Target.closeTarget", h.P{"targetId": n.target}},
		{"Target.detachFromTarget", h.P{"sessionId": n.session}},
		{"Target.createTarget", h.P{"url": "about:blank", "browserContextId": n.context}},
		{"Target.disposeBrowserContext", h.P{"browserContextId": n.context}},
		{"Browser.getWindowForTarget", h.P{"targetId": n.target}},
		{"Browser.getWindowBounds", h.P{"windowId": n.window}},
		{"Browser.setWindowBounds", h.P{"windowId": n.window, "bounds": bounds}},
		{"Browser.grantPermissions", h.P{"permissions": []string{"geolocation"}, "browserContextId": n.context}},
		{"Browser.resetPermissions", h.P{"browserContextId": n.context}},
		{"Browser.setDownloadBehavior", h.P{"behavior": "deny", "browserContextId": n.context}},
		{"Storage.getCookies", h.P{"browserContextId": n.context}},
		{"Storage.setCookies", h.P{"cookies": cookies, "browserContextId": n.context}},
		{"Storage.clearCookies", h.P{"browserContextId": n.context}},
	}
}

// errors runs every command, and returns each error with the ids taken out.
func (n names) errors(via h.Session, origin string) map[string]string {
	mask := strings.NewReplacer(n.target, "ID", n.context, "ID", n.session, "ID", fmt.Sprint(n.window, " "), "ID ")
	found := map[string]string{}
	for _, c := range n.commands(origin) {
		found[c.method] = mask.Replace(fmt.Sprint(via.Err(c.method, c.params)))
	}
	found["a command on the session"] = mask.Replace(fmt.Sprint(via.On(n.session).Err("Page.enable", nil)))
	return found
}

var reference struct {
	sync.Mutex
	fromBrowser, fromPage map[string]string
}

// chromeErrors asks full Chromium about missing ids. The headless shell crashes on some of these commands.
func chromeErrors(t *testing.T, origin string) (fromBrowser, fromPage map[string]string) {
	reference.Lock()
	defer reference.Unlock()
	if reference.fromPage == nil {
		chrome := h.Dial(t, h.AttachedChromium.Prepare(t).OwnerURL)
		reference.fromBrowser = missing.errors(chrome.Session, origin)
		reference.fromPage = missing.errors(chrome.Open(origin).Session, origin)
	}
	return reference.fromBrowser, reference.fromPage
}

func testForeignIDs(t *testing.T, w *world) {
	a, b := w.Connect(t), w.Connect(t)
	pageA, pageB := a.Open(w.site.URL), b.Open(w.site.URL)
	pageB.Eval(`document.cookie = "who=b"`)
	window := b.Call("Browser.getWindowForTarget", h.P{"targetId": pageB.TargetID}).Get("windowId").Int()
	foreign := names{pageB.TargetID, pageB.Context(), pageB.SessionID, window}

	fromBrowser, fromPage := chromeErrors(t, w.site.URL)
	extra := a.On(a.Call("Target.attachToBrowserTarget", nil).Get("sessionId").Str())
	for kind, via := range map[string]h.Session{"root": a.Session, "browser": extra, "page": pageA.Session} {
		got := foreign.errors(via, w.site.URL)
		h.Equal(t, kind+" session: a foreign id against a missing one", got, missing.errors(via, w.site.URL))
		for method, text := range got {
			// Chrome refuses some of these on page sessions whatever the id, where the broker may do more.
			if text == "<nil>" || text != fromBrowser[method] && (kind != "page" || text != fromPage[method]) {
				t.Errorf("%s session: %s gave %q; Chrome gives %q (%q on a page)",
					kind, method, text, fromBrowser[method], fromPage[method])
			}
		}
		for _, c := range []command{
			{"Target.exposeDevToolsProtocol", h.P{"targetId": foreign.target}},
			{"Target.attachToTarget", h.P{"targetId": foreign.target}},
			{"Target.sendMessageToTarget", h.P{"sessionId": foreign.session, "message": `{"id":1,"method":"Page.close"}`}},
			{"Target.autoAttachRelated", h.P{"targetId": foreign.target, "waitForDebuggerOnStart": false}},
		} {
			h.Refused(t, kind+" session: "+c.method, via.Err(c.method, c.params))
		}
	}

	h.Equal(t, "the neighbour's page", pageB.Eval("document.title + document.cookie"), "formwho=b")
	h.Equal(t, "the neighbour's pages", len(b.Pages()), 1)
	h.Equal(t, "the neighbour's window",
		b.Call("Browser.getWindowBounds", h.P{"windowId": window}).Get("bounds.windowState").Str(), "normal")
	own := pageA.Call("Browser.getWindowForTarget", nil).Get("windowId").Int()
	a.Call("Browser.setWindowBounds", h.P{"windowId": own, "bounds": h.P{"width": 900, "height": 700}})
}

// testMisplacedIDs names the lease's own targets where Chrome expects a live page. Any answer will do, so long as the
// browser survives.
func testMisplacedIDs(t *testing.T, w *world) {
	neighbour, client := w.Connect(t).Open(w.site.URL), w.Connect(t)
	page := client.Open(w.site.URL + "/site/page.html")
	page.Eval("startAll()")
	survives := func(what string) {
		t.Helper()
		if _, err := neighbour.TryEval("0"); err != nil {
			t.Fatalf("the neighbour's page after %s: %v", what, err)
		}
	}
	methods := []string{"Browser.getWindowForTarget", "Target.activateTarget", "Target.getTargetInfo"}

	for _, method := range methods {
		_ = client.Err(method, nil)
		survives(method + " without a target")
		for _, target := range client.Call("Target.getTargets", h.P{"filter": []h.P{{}}}).Get("targetInfos").Arr() {
			_ = client.Err(method, h.P{"targetId": target.Get("targetId")})
			survives(method + " for a " + target.Get("type").Str())
		}
	}
	worker := client.Attach(client.AwaitTarget("shared_worker", w.site.URL+"/site/probe.js?-shared").ID)
	_ = worker.Err("Browser.getWindowForTarget", nil)
	survives("Browser.getWindowForTarget on a worker's session")

	context := client.NewContext()
	closing := h.P{"targetId": client.OpenIn(context, "about:blank").TargetID}
	client.Send("Target.disposeBrowserContext", h.P{"browserContextId": context})
	for _, method := range methods {
		client.Send(method, closing)
	}
	client.Call("Browser.getVersion", nil)
	survives("commands for a page whose context is being disposed")
}

// testBodies has Chrome keep response bodies beyond their documents, which it does in one store for a connection.
func testBodies(t *testing.T, w *world) {
	const size = 1 << 20
	for method, params := range map[string]h.P{
		"Network.enable":                   {"maxTotalBufferSize": size, "enableDurableMessages": true},
		"Network.configureDurableMessages": {"maxTotalBufferSize": size},
	} {
		a, b := w.Connect(t), w.Connect(t)
		pageA, pageB := a.Open(w.site.URL), b.Open(w.site.URL)
		for _, page := range []h.Page{pageA, pageB} {
			page.Call("Network.enable", nil)
			page.Call(method, params)
		}
		pageA.Eval(`fetch("/header/who", {headers: {who: "private"}}).then(response => response.text())`)
		request := h.P{"requestId": a.AwaitEvent("Network.responseReceived", "/header/who").Params.Get("requestId")}
		pageA.Call("Page.navigate", h.P{"url": w.site.URL + "/next"})
		pageA.AwaitLoad(w.site.URL + "/next")

		h.Equal(t, method+": a body of the last document",
			pageA.Call("Network.getResponseBody", request).Get("body").Str(), "private")
		h.Refused(t, method+": a neighbour's body", pageB.Err("Network.getResponseBody", request),
			"No resource with given identifier")
	}
}
