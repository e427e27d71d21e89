package extension_test

import (
	"encoding/base64"
	"image/png"
	"slices"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// twoClients gives two connections of one lease a session each on one page.
func twoClients(t *testing.T, w *world, path string) (a, b *h.CDP, pageA, pageB h.Page) {
	lease := w.Lease(t, borrow)
	a, b = lease.Connect(), lease.Connect()
	pageA = a.Open(w.site.URL + path)
	return a, b, pageA, b.Attach(pageA.TargetID)
}

func count(c *h.CDP, method, part string) (n int) {
	for _, event := range c.Events(method) {
		if strings.Contains(event.Params.JSON("", ""), part) {
			n++
		}
	}
	return n
}

func testSessions(t *testing.T, w *world) {
	a, b, pageA, pageB := twoClients(t, w, "/framed")
	const headers = `fetch("/headers").then(response => response.text())`
	start := func(page h.Page, name string) {
		for _, domain := range []string{"Runtime", "Page", "Network"} {
			page.Call(domain+".enable", nil)
		}
		page.Call("Page.setLifecycleEventsEnabled", h.P{"enabled": true})
		page.Call("Runtime.addBinding", h.P{"name": "tell" + name})
		page.Call("Page.addScriptToEvaluateOnNewDocument", h.P{"source": "script" + name + " = 1"})
		page.Call("Network.setExtraHTTPHeaders", h.P{"headers": h.P{"X-" + name: name}})
		page.Call("Emulation.setUserAgentOverride", h.P{"userAgent": name})
		page.Call("Target.setAutoAttach", h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
	}

	start(pageA, "A")
	pageA.Eval(`console.log("early"); ` + headers)
	a.AwaitEvent("Target.attachedToTarget", `"worker"`)
	pageB.Eval("1")
	h.Equal(t, "the events of a session that has enabled nothing", strings.Count(b.Transcript(), pageB.SessionID+" "), 0)

	start(pageB, "B")
	pageA.Eval("1")
	for name, c := range map[string]*h.CDP{"the first": a, "a later": b} {
		h.Equal(t, name+" session's contexts, messages, loads, frames and workers", []int{
			count(c, "Runtime.executionContextCreated", `"isDefault":true`), count(c, "Runtime.consoleAPICalled", "early"),
			count(c, "Page.lifecycleEvent", `"load"`), count(c, "Target.attachedToTarget", `"iframe"`),
			count(c, "Target.attachedToTarget", `"worker"`),
		}, []int{1, 1, 1, 1, 1})
	}
	h.Equal(t, "both sessions' headers", pageA.Eval(`tellA("to A"); tellB("to B"); `+headers), "login=owner,A,B")
	b.AwaitEvent("Runtime.bindingCalled", "to B")
	h.Equal(t, "the calls of A's binding that each heard",
		[]int{count(a, "Runtime.bindingCalled", "to "), count(b, "Runtime.bindingCalled", "to A")}, []int{1, 0})
	h.Refused(t, "removing another's script",
		pageB.Err("Page.removeScriptToEvaluateOnNewDocument", h.P{"identifier": "1"}), "Script not found")

	// A new worker waits for both, and starts when one has resumed it and the other has gone.
	pageA.Eval(`new Worker(URL.createObjectURL(new Blob(["postMessage(0)"])), {name: "late"}).onmessage = () => ` +
		`started = 1; 0`)
	late := a.On(a.AwaitEvent("Target.attachedToTarget", `"waitingForDebugger":true`).Params.Get("sessionId").Str())
	late.Call("Runtime.runIfWaitingForDebugger", nil)
	late.Call("Runtime.enable", nil)
	h.Equal(t, "the worker before the second resume", pageA.Eval("globalThis.started ?? 0"), "0")

	pageB.Call("Runtime.disable", nil)
	pageB.Eval(`console.log("after")`)
	a.AwaitEvent("Runtime.consoleAPICalled", "after")
	h.Equal(t, "messages after Runtime.disable", count(b, "Runtime.consoleAPICalled", "after"), 0)
	b.Close()
	pageA.AwaitTrue("globalThis.started === 1")
	pageA.Call("Page.navigate", h.P{"url": w.site.URL + "/next"})
	pageA.AwaitLoad(w.site.URL + "/next")
	a.AwaitEvent("Network.requestWillBeSent", "/next")
	h.Equal(t, "what is left of each session",
		pageA.Eval(`[typeof scriptA, typeof tellA, typeof scriptB, typeof tellB, navigator.userAgent].join()`),
		"number,function,undefined,undefined,A")
	h.Equal(t, "the headers that are left", pageA.Eval(headers), "login=owner,A,")
}

func testInterception(t *testing.T, w *world) {
	a, b, pageA, pageB := twoClients(t, w, "/")
	pageA.Call("Fetch.enable", h.P{"patterns": []h.P{{"urlPattern": "*/headers*"}, {"urlPattern": "*/only-a"}}})
	pageB.Call("Fetch.enable", h.P{"patterns": []h.P{{"urlPattern": "*/headers*"}}})
	fetch := func(path string) {
		pageA.Eval(`globalThis.text = fetch("` + path + `").then(response => response.text()); 0`)
	}
	paused := func(c *h.CDP, parts ...string) string {
		return c.AwaitEvent("Fetch.requestPaused", parts...).Params.Get("requestId").Str()
	}

	fetch("/headers?both")
	id := paused(b, "?both")
	h.Refused(t, "answering out of turn", pageA.Err("Fetch.continueRequest", h.P{"requestId": id}),
		"Invalid InterceptionId")
	pageB.Call("Fetch.continueRequest", h.P{"requestId": id, "headers": []h.P{{"name": "X-B", "value": "changed"}}})
	pageA.Call("Fetch.continueRequest", h.P{"requestId": paused(a, "?both", "changed")})
	h.Equal(t, "a request that both let go on", pageA.Eval("text"), "login=owner,,changed")

	fetch("/only-a")
	pageA.Call("Fetch.fulfillRequest", h.P{"requestId": paused(a, "only-a"), "responseCode": 200, "body": "YQ=="})
	h.Equal(t, "a request that one answered", pageA.Eval("text"), "a")

	fetch("/headers?left")
	paused(b, "?left")
	h.Omits(t, "the other session's events", b.Transcript(), "only-a")
	b.Close()
	paused(a, "?left")
	pageA.Call("Fetch.disable", nil)
	h.Equal(t, "a request whose sessions have left", pageA.Eval("text"), "login=owner,,")
}

func testScreencasts(t *testing.T, w *world) {
	a, b, pageA, pageB := twoClients(t, w, "/")
	pageA.Eval(`(function draw(time) { document.body.textContent = time; requestAnimationFrame(draw) })()`)
	pageA.Call("Page.startScreencast", h.P{"maxWidth": 200, "maxHeight": 200})
	pageB.Call("Page.startScreencast", h.P{"maxWidth": 100, "maxHeight": 100}) // it never acknowledges
	seen := 0
	watch := func(frames int) {
		for last := seen + frames; seen < last; seen++ {
			h.Until(t, "a frame", func() bool { return len(a.Events("Page.screencastFrame")) > seen })
			frame := a.Events("Page.screencastFrame")[seen].Params
			image, err := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(frame.Get("data").Str())))
			h.Check(t, err)
			h.Equal(t, "a frame's longer side", slices.Max([]int{image.Width, image.Height}), 200)
			pageA.Call("Page.screencastFrameAck", h.P{"sessionId": frame.Get("sessionId")})
		}
	}
	watch(10)
	pageB.Call("Page.captureScreenshot", nil)
	pageB.Call("Page.stopScreencast", nil)
	watch(10)
	h.Equal(t, "the frames of the session that never acknowledged", len(b.Events("Page.screencastFrame")), 3)
}

func testRefusals(t *testing.T, w *world) {
	client := w.Lease(t, borrow).Connect()
	page, data := client.Open("about:blank"), h.P{"url": "data:text/html,<title>data</title>"}
	h.Refused(t, "a data URL", page.Err("Page.navigate", data), "an extension cannot", "content instead")
	h.Refused(t, "a new tab with one", client.Err("Target.createTarget", data), "an extension cannot")
	h.Refused(t, "a domain that Chrome withholds", page.Err("Animation.enable", nil), "an extension cannot",
		"--attach auto")
	h.Refused(t, "a browser command", client.Err("SystemInfo.getInfo", nil), "an extension cannot", "SystemInfo.getInfo")
	h.Refused(t, "all cookies", page.Err("Network.getAllCookies", nil), "the extension refuses")
	h.Refused(t, "another site's cookies", page.Err("Network.getCookies", h.P{"urls": []string{w.site.URL}}),
		"open that site")
	h.Equal(t, "the cookies without a tab on the site",
		len(client.Call("Storage.getCookies", nil).Get("cookies").Arr()), 0)
	h.Refused(t, "tracing the browser", client.Err("Tracing.start", nil), "--exclusive")
	h.Refused(t, "a bad setting", page.Err("Emulation.setCPUThrottlingRate", h.P{"rate": "fast"}), "Invalid parameters")
	h.Equal(t, "a large command and reply", len(page.Eval(`"`+strings.Repeat("x", 3<<20)+`"`)), 3<<20)
}
