package scope_test

import (
	"fmt"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// callFromPage sends one command through the page's binding, and resolves to the reply.
func callFromPage(method, params string) string {
	return fmt.Sprintf(`new Promise(resolve => {
		bridge.onmessage = text => { const message = JSON.parse(text); if (message.id) resolve(message); };
		bridge.send(JSON.stringify({ id: 1, method: %q, params: %s }));
	})`, method, params)
}

func testPageBridge(t *testing.T, w *world) {
	foreign := w.Connect(t).Open(w.site.URL + "/foreign")
	lease := w.Lease(t, nil)
	client := lease.Connect()
	page := client.Open(w.site.URL + "/own")
	expose := h.P{"targetId": page.TargetID, "bindingName": "bridge"}
	h.Refused(t, "asking on a page session", page.Err("Target.exposeDevToolsProtocol", expose), "wasn't found")
	client.Call("Target.exposeDevToolsProtocol", expose)
	h.Refused(t, "a second binding", client.Err("Target.exposeDevToolsProtocol", expose), "already")
	page.AwaitTrue("!!window.bridge?.send")

	listed := callFromPage("Target.getTargets", "{}") + ".then(m => m.result.targetInfos.map(t => t.url).join())"
	h.Equal(t, "the targets that the page sees", page.Eval(listed), w.site.URL+"/own")
	closeForeign := callFromPage("Target.closeTarget", fmt.Sprintf("{ targetId: %q }", foreign.TargetID))
	h.Equal(t, "closing a foreign page", page.Eval(closeForeign+".then(m => m.error.message)"),
		"No target with given id found")

	other := client.Open(w.site.URL + "/other")
	session := page.Eval(callFromPage("Target.attachToTarget",
		fmt.Sprintf("{ targetId: %q, flatten: true }", other.TargetID)) +
		".then(m => m.result.sessionId)")
	const long = `'é😀"<'.repeat(200000)`
	h.Equal(t, "a reply of several pieces", page.Eval(fmt.Sprintf(`new Promise(resolve => {
		bridge.onmessage = text => resolve(JSON.parse(text).result.result.value === %s);
		bridge.send(JSON.stringify({ id: 2, sessionId: %q, method: 'Runtime.evaluate', params: { expression: %q } }));
	})`, long, session, long)), "true")

	page.Call("Page.navigate", h.P{"url": w.site.URL + "/next"})
	page.AwaitLoad(w.site.URL + "/next")
	h.Contains(t, "the targets after a navigation", page.Eval(listed), "/next")
	h.Equal(t, "the binding in a frame", page.Eval(`new Promise(resolve => {
		const frame = Object.assign(document.createElement('iframe'), { src: '/frame' });
		frame.onload = () => resolve(typeof frame.contentWindow.bridge);
		document.body.append(frame);
	})`), "undefined")

	client.Call("Target.closeTarget", h.P{"targetId": page.TargetID})
	h.UntilEqual(t, "connections after the page closed",
		func() int32 { return w.Listed(t, lease.ID()).GetConnections() }, 1)
}
