package scope_test

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func cookieValues(s h.Session, params h.P) []string {
	values := []string{}
	for _, cookie := range s.Call("Storage.getCookies", params).Get("cookies").Arr() {
		values = append(values, cookie.Get("value").Str())
	}
	return values
}

func testStorage(t *testing.T, w *world) {
	a, b := w.Connect(t), w.Connect(t)
	pageA, pageB := a.Open(w.site.URL), b.Open(w.site.URL)
	pageA.Eval(`document.cookie = "who=a"; localStorage.who = "a"`)
	h.Equal(t, "another lease's storage", pageB.Eval("document.cookie + localStorage.length"), "0")

	// Without a context id Chrome means the owner's context, even on a page session.
	for _, via := range []h.Session{a.Session, pageA.Session} {
		h.UntilEqual(t, "the lease's cookies", func() []string { return cookieValues(via, nil) }, []string{"a"})
	}
	for _, via := range []h.Session{b.Session, pageB.Session} {
		h.Equal(t, "the other lease's cookies", cookieValues(via, nil), []string{})
		via.Call("Storage.setCookies", h.P{"cookies": []h.P{{"name": "who", "value": "b", "url": w.site.URL}}})
		pageB.AwaitTrue(`document.cookie === "who=b"`)
		via.Call("Storage.clearCookies", nil)
		pageB.AwaitTrue(`document.cookie === ""`)
	}
	pageB.Call("Network.clearBrowserCookies", nil)
	pageB.Call("Storage.clearDataForOrigin", h.P{"origin": w.site.URL, "storageTypes": "all"})
	h.Equal(t, "storage after a neighbour's wipe", pageA.Eval("document.cookie + localStorage.who"), "who=aa")

	second := a.NewContext()
	h.Equal(t, "a second context's cookies", cookieValues(a.Session, h.P{"browserContextId": second}), []string{})

	const permission = `navigator.permissions.query({name: "geolocation"}).then(status => status.state === "granted")`
	a.Call("Browser.grantPermissions", h.P{"permissions": []string{"geolocation"}})
	pageA.AwaitTrue(permission)
	h.Equal(t, "a neighbour has the permission", pageB.Eval(permission), "false")
	b.Call("Browser.resetPermissions", nil)
	h.Equal(t, "the permission outlasts a neighbour's reset", pageA.Eval(permission), "true")
}

func testListing(t *testing.T, w *world) {
	lease := w.Lease(t, nil)
	a, b := lease.Connect(), w.Connect(t)
	h.Equal(t, "a new lease's pages", a.PageURLs(), []string{})
	pageA := a.Open(w.site.URL + "/a")
	everything := []h.P{{}}
	a.Call("Target.setDiscoverTargets", h.P{"discover": true, "filter": everything})
	pageA.Call("Target.setDiscoverTargets", h.P{"discover": true})

	contextB := b.NewContext()
	pageB := b.OpenIn(contextB, w.site.URL+"/site/page.html?foreign")
	pageB.Eval("startAll()")
	foreign := []string{"?foreign", "/owner", contextB}
	for _, target := range b.Targets() {
		foreign = append(foreign, target.ID)
	}

	for _, via := range []h.Session{a.Session, pageA.Session} {
		targets := via.Call("Target.getTargets", h.P{"filter": everything}).JSON("", "")
		h.Contains(t, "the targets", targets, pageA.TargetID)
		h.Omits(t, "the targets", targets, foreign...)
	}
	h.Equal(t, "contexts of a lease that made none", a.Contexts(), []string{})
	h.Equal(t, "contexts of a lease that made one", b.Contexts(), []string{contextB})
	_, list := h.Get(strings.Replace(lease.Grant().GetCdpUrl(), "ws", "http", 1) + "/json/list")
	h.Contains(t, "/json/list", list, pageA.TargetID)
	h.Omits(t, "/json/list", list, foreign...)

	b.Call("Target.disposeBrowserContext", h.P{"browserContextId": contextB})
	// A tab that a page session opens belongs to the lease too. Its event shows that earlier ones have arrived.
	last := pageA.Call("Target.createTarget", h.P{"url": "about:blank"}).Get("targetId").Str()
	a.AwaitEvent("Target.targetCreated", last)
	h.Equal(t, "the context of a page session's tab", a.Attach(last).Context(), pageA.Context())
	h.Omits(t, "the events", a.Transcript(), foreign...)
}

// testDisguises writes commands that two JSON readers could understand differently.
func testDisguises(t *testing.T, w *world) {
	a, b := w.Connect(t), w.Connect(t)
	pageA, pageB := a.Open(w.site.URL), b.Open(w.site.URL+"/foreign")
	fill := strings.NewReplacer("$own", pageA.TargetID, "$foreign", pageB.TargetID, "$session", pageB.SessionID)
	for _, members := range []string{
		`"method":"Target.\u0067etTargets"`,
		`"\u006dethod":"Target.getTargets"`,
		`"method":"Browser.getVersion","method":"Target.getTargets"`,
		`"method":"Target.getTargets","Method":"Browser.getVersion"`,
		`"method":"Target.getTargetInfo","params":{"target\u0049d":"$foreign"}`,
		`"method":"Target.getTargetInfo","params":{"targetId":"$foreign","targetid":"$own"}`,
		`"method":"Target.getTargetInfo","params":{"targetId":"$own","targetId":"$foreign"}`,
		`"method":"Target.getTargetInfo","params":{"targetId":"$foreign","targetId":"$own"}`,
		`"method":"Target.getTargetInfo","params":{"targetId":"$foreign"},"params":{"targetId":"$own"}`,
		`"method":"Page.getFrameTree","session\u0049d":"$session"`,
		`"method":"Page.getFrameTree","sessionId":"$session","sessionid":""`,
	} {
		before := len(a.Events(""))
		const id = 1 << 20 // not one of the client's own, so the answer is recorded with or without it
		h.Check(t, a.Write(fmt.Appendf(nil, `{"id":%d,%s}`, id, fill.Replace(members))))
		h.Until(t, "an answer to "+members, func() bool { return len(a.Events("")) > before })
		h.Omits(t, "the answer to "+members, a.Events("")[before].Result.JSON("", ""), "/foreign", "/owner")
	}
}

func testDownloads(t *testing.T, w *world) {
	a, b := w.CtlLease(t).Connect(), w.CtlLease(t).Connect()
	pageA, pageB := a.Open(w.site.URL), b.Open(w.site.URL)
	asked := h.TempDir(t)
	for _, client := range []*h.CDP{a, b} {
		client.Call("Browser.setDownloadBehavior", h.P{"behavior": "allow", "downloadPath": asked, "eventsEnabled": true})
	}
	pageB.Eval(`location = "/download/endless"`)
	guid := b.AwaitEvent("Browser.downloadWillBegin").Params.Get("guid").Str()

	chrome, _ := w.private(t)
	want := chrome.Err("Browser.cancelDownload", h.P{"guid": "00000000-0000-4000-8000-000000000000"})
	h.Equal(t, "cancelling a foreign download", a.Err("Browser.cancelDownload", h.P{"guid": guid}), want)
	h.Refused(t, "cancelling it from a page", pageA.Err("Browser.cancelDownload", h.P{"guid": guid}))
	b.Call("Browser.cancelDownload", h.P{"guid": guid})
	b.AwaitEvent("Browser.downloadProgress", guid, "canceled")

	awaitEnd := func(domain, path string) {
		pageA.Eval(`location = "` + path + `"`)
		guid := a.AwaitEvent(domain+".downloadWillBegin", path).Params.Get("guid").Str()
		a.AwaitEvent(domain+".downloadProgress", guid, "completed")
	}
	awaitEnd("Browser", "/download/first")
	pageA.Call("Page.enable", nil)
	pageA.Call("Page.setDownloadBehavior", h.P{"behavior": "allow", "downloadPath": asked})
	awaitEnd("Page", "/download/second")
	h.Omits(t, "the events", a.Transcript(), guid)
	h.Omits(t, "the neighbour's events", b.Transcript(), "/download/first", "/download/second")
	h.Equal(t, "the files in the worker's folder", h.Entries(asked), []string{filepath.Join(asked, "report.bin")})
}

func testBrowserWide(t *testing.T, w *world) {
	a, b := w.Connect(t), w.Connect(t)
	pageA, pageB := a.Open(w.site.URL), b.Open(w.site.URL)
	for _, via := range []h.Session{a.Session, pageA.Session} {
		h.Refused(t, "a screen", via.Err("Emulation.addScreen", h.P{"left": 9000, "top": 0, "width": 800, "height": 600}))
		for _, method := range []string{"Browser.crash", "Browser.crashGpuProcess", "NoSuchDomain.enable"} {
			h.Refused(t, method, via.Err(method, nil))
		}
	}

	secure := httptest.NewUnstartedServer(h.HTML(h.Form))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	// The broker may refuse these or confine them. Either way the neighbour must not notice.
	_ = a.Err("Security.setIgnoreCertificateErrors", h.P{"ignore": true})
	_ = a.Err("Fetch.enable", nil)
	h.Equal(t, "a neighbour's request", pageB.Eval(`fetch("/foreign").then(response => response.status)`), "200")
	h.Contains(t, "a neighbour's visit to a self-signed site",
		pageB.Call("Page.navigate", h.P{"url": secure.URL}).Get("errorText").Str(), "ERR_CERT")
	h.Equal(t, "requests paused", slices.ContainsFunc(a.Events("Fetch.requestPaused"), func(m h.Message) bool {
		return strings.HasSuffix(m.Params.Get("request.url").Str(), "/foreign")
	}), false)
}
