package pool_test

import (
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-rod/rod"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

var (
	readClipboard = h.P{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}}
	pasteKeys     = []h.P{
		{"type": "rawKeyDown", "modifiers": 2, "key": "v", "windowsVirtualKeyCode": 86},
		{"type": "rawKeyDown", "modifiers": 8, "key": "Insert", "windowsVirtualKeyCode": 45},
		{"type": "keyDown", "commands": []string{"Paste"}},
	}
)

func copyAndRead(client *h.CDP, page h.Page, text string) string {
	client.Call("Browser.grantPermissions", readClipboard)
	page.Call("Emulation.setFocusEmulationEnabled", h.P{"enabled": true})
	return page.Eval("navigator.clipboard.writeText('" + text + "').then(() => navigator.clipboard.readText())")
}

func TestAnAttachedBrowsersClipboardIsItsOwners(t *testing.T) {
	t.Parallel()
	chrome := testbrowser.StartChrome(t, testbrowser.Options{})
	holder := h.StartBroker(t, "--attach", chrome.URL).CtlLease(t)
	client := holder.Connect()
	page := client.Open("about:blank")
	h.Refused(t, "the permission", client.Err("Browser.grantPermissions", readClipboard), "--shared-clipboard")
	h.Refused(t, "the permission by name", client.Err("Browser.setPermission",
		h.P{"permission": h.P{"name": "clipboard-read"}, "setting": "granted"}), "--shared-clipboard")
	for _, key := range pasteKeys {
		h.Refused(t, "a paste", page.Err("Input.dispatchKeyEvent", key), "--shared-clipboard")
	}
	holder.AwaitStderr("refused Input.dispatchKeyEvent")
	h.Equal(t, "how often the worker hears of the paste",
		strings.Count(holder.Stderr(), "refused Input.dispatchKeyEvent"), 1)
}

func TestAPageTurnsNoOtherLeasesScreen(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t, "--browsers", "1"), h.NewSite(t, nil)
	const screen = "[screen.width, screen.height, screen.orientation.type].join()"
	neighbour := broker.Connect(t).Open(site.URL + "/")
	before := neighbour.Eval(screen)
	page := broker.Connect(t).Open(site.URL + "/")
	for _, window := range []string{"window",
		"document.body.appendChild(document.createElement('iframe')).contentWindow"} {
		for kind, want := range map[string]string{"portrait": "locked", "portrait-secondary": "locked",
			"sideways": "TypeError"} {
			lock := window + ".screen.orientation.lock('" + kind + "').then(() => 'locked', error => error.name)"
			h.Equal(t, lock, page.Eval(lock), want)
		}
	}
	h.Equal(t, "the neighbour's screen", neighbour.Eval(screen), before)
	h.Equal(t, "a later lease's screen", broker.Connect(t).Open(site.URL+"/").Eval(screen), before)
}

func TestLeasesOfOneBrowserHaveTheirOwnClipboardsAndTraces(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t), h.NewSite(t, nil)
	clients, pages := map[string]*h.CDP{}, map[string]h.Page{}
	for _, name := range []string{"first-mark", "second-mark"} {
		clients[name] = broker.Connect(t)
		pages[name] = clients[name].Open(site.URL + "/" + name)
		h.Equal(t, "the clipboard", copyAndRead(clients[name], pages[name], name), name)
	}
	h.Equal(t, "the first clipboard again", pages["first-mark"].Eval("navigator.clipboard.readText()"), "first-mark")

	own := clients["first-mark"]
	own.Call("Tracing.start",
		h.P{"categories": "blink.user_timing,devtools.timeline,disabled-by-default-devtools.timeline,netlog"})
	for name, page := range pages {
		page.Eval(`performance.mark('` + name + `'); fetch('/` + name + `').then(() => 0)`)
	}
	before := len(own.Transcript())
	own.Call("Tracing.end", nil)
	own.AwaitEvent("Tracing.tracingComplete")
	h.Contains(t, "the trace", own.Transcript()[before:], "first-mark")
	h.Omits(t, "the trace", own.Transcript(), "second-mark", pages["second-mark"].TargetID)
}

func TestAnExclusiveLeaseHasItsBrowsersOwn(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t), h.NewSite(t, nil)
	holders := []*h.Holder{broker.CtlLease(t, "--exclusive"), broker.CtlLease(t, "--exclusive")}
	h.Equal(t, "browsers", len(connected(t, broker)), 3)
	for _, holder := range holders {
		client := holder.Connect()
		page := client.Open(site.URL)
		page.Call("Tracing.start", h.P{"transferMode": "ReturnAsStream"})
		h.Equal(t, "the clipboard", copyAndRead(client, page, holder.ID), holder.ID)
		page.Call("Tracing.end", nil)
		stream := client.AwaitEvent("Tracing.tracingComplete").Params.Get("stream").Str()
		h.Contains(t, "the trace", page.Call("IO.read", h.P{"handle": stream, "size": 100}).Get("data").Str(), "traceEvents")
		client.Call("Browser.close", nil)
	}
	h.UntilEqual(t, "browsers afterwards", func() int { return len(connected(t, broker)) }, 1)
}

func TestAnOperatorMayShareTheClipboard(t *testing.T) {
	t.Parallel()
	client := h.StartBroker(t, "--shared-clipboard").Connect(t)
	page := client.Open(h.NewSite(t, nil).URL)
	h.Equal(t, "the clipboard", copyAndRead(client, page, "copied"), "copied")
	page.Eval("text.focus()")
	page.Call("Input.dispatchKeyEvent", pasteKeys[0])
	page.AwaitTrue("text.value === 'copied'")
}

func TestRodsBrowserLevelCommandsStayInItsLease(t *testing.T) {
	t.Parallel()
	broker := h.StartBroker(t)
	site := h.NewSite(t, h.Routes{"/api": h.HTML("real")})
	untrusted := httptest.NewUnstartedServer(h.HTML(h.Form))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	const fetchAPI = "fetch('/api').then(r => r.text())"

	neighbour := broker.Connect(t).Open(site.URL)
	browser := rod.New().Context(h.Context(t)).ControlURL(broker.Lease(t, &pb.LeaseOptions{}).Grant().GetCdpUrl())
	h.Check(t, rod.Try(func() {
		before := browser.MustConnect().MustPage(site.URL).MustWaitLoad()
		router := browser.MustIgnoreCertErrors(true).HijackRequests()
		router.MustAdd("*/api",
			func(request *rod.Hijack) { request.Response.SetHeader("Content-Type", "text/html").SetBody("mocked") })
		go router.Run()

		h.Equal(t, "a page from before", before.MustEval("() => "+fetchAPI).Str(), "mocked")
		h.Equal(t, "a new page's first request", browser.MustPage(site.URL+"/api").MustElement("body").MustText(), "mocked")
		h.Equal(t, "an untrusted site", browser.MustPage(untrusted.URL).MustElement("button").MustText(), "go")
		h.Equal(t, "the neighbour's request", neighbour.Eval(fetchAPI), "real")
		h.Contains(t, "the neighbour on the untrusted site",
			neighbour.Call("Page.navigate", h.P{"url": untrusted.URL}).Get("errorText").Str(), "ERR_CERT")

		router.MustStop()
		h.Equal(t, "after the router stopped", before.MustEval("() => "+fetchAPI).Str(), "real")
	}))
}

func TestKeysDoNotReachTheBrowsersShortcuts(t *testing.T) {
	t.Parallel()
	upstream := h.AttachedChromium.Prepare(t)
	owner, site := h.Dial(t, upstream.OwnerURL), h.NewSite(t, nil)
	page := upstream.Start(t, h.BrokerOptions{}).Connect(t).Open(site.URL)
	before := len(owner.Pages())
	newWindow := h.P{"type": "rawKeyDown", "modifiers": 2, "key": "n", "windowsVirtualKeyCode": 78,
		"nativeVirtualKeyCode": 78}
	page.Eval("addEventListener('keydown', event => document.title = event.key)")
	page.Call("Input.dispatchKeyEvent", newWindow)
	page.AwaitTrue("document.title === 'n'") // Chrome keeps this shortcut from the page when it takes it
	h.Equal(t, "pages", len(owner.Pages()), before)
}
