package profiles_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ysmood/gson"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// everyCookie has one of each kind, as an export writes them.
var everyCookie = []string{
	`{"name":"session","value":"s3cret","domain":"127.0.0.1","path":"/","expires":-1,` +
		`"httpOnly":true,"secure":false,"sameSite":"Strict"}`,
	fmt.Sprintf(`{"name":"wide","value":"é\"<","domain":".shop.test","path":"/a","expires":%d,`+
		`"httpOnly":false,"secure":true,"sameSite":"None"}`,
		time.Now().Add(time.Hour).Unix()),
	`{"name":"__Host-only","value":"","domain":"shop.test","path":"/","expires":-1,` +
		`"httpOnly":false,"secure":true,"sameSite":"Lax"}`,
	`{"name":"chip","value":"1","domain":"chat.test","path":"/","expires":-1,` +
		`"httpOnly":false,"secure":true,"sameSite":"None",` +
		`"partitionKey":"https://shop.test","_crHasCrossSiteAncestor":true}`,
}

func testRestore(t *testing.T, w *world) {
	site := newSite(t)
	w.put(t, "restore", fmt.Sprintf(`{"cookies": [%s], "origins": [
		{"origin": %q, "localStorage": [{"name": "user", "value": "ada"},
		{"name": "key", "value": "\ud800\u0000</script>😀"}]},
		{"origin": %q, "partitionKey": "http://127.0.0.1", "localStorage": [{"name": "user", "value": "framed"}]}
	]}`, strings.Join(everyCookie, ","), site.URL, site.CrossURL))
	hold := w.saver(t, "restore")
	c := hold.Connect()
	c.Call("Target.setDiscoverTargets", h.P{"discover": true, "filter": []h.P{{"type": "browser", "exclude": true}, {}}})
	c.Call("Target.setAutoAttach", h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
	first := c.NewContext()
	h.Equal(t, "the events of a new context", c.Transcript(), "")
	h.Equal(t, "its targets", len(c.Targets()), 0)
	h.Equal(t, "requests to the site", site.requests.Load(), 0)
	c.Call("Target.setAutoAttach", h.P{"autoAttach": false, "waitForDebuggerOnStart": false})

	page := c.OpenIn(first, site.URL+"/")
	h.Equal(t, "what the first request and script found", page.Title(), "session=s3cret|ada")
	h.Equal(t, "odd text is whole", page.Eval(`localStorage.getItem('key') === '\ud800\0</script>😀'`), "true")
	h.Equal(t, "a frame's user", inFrame(page, site.CrossURL), "framed")
	page.Eval(`localStorage.clear()`)
	navigate(page, site.URL+"/again")
	h.Equal(t, "after clearing", page.Title(), "session=s3cret|undefined")

	// With this page the lease is at its limit, which must not keep a context from being filled.
	h.Equal(t, "the default context", c.Open(site.URL+"/").Title(), "session=s3cret|ada")
	c.NewContext()
	release(t, hold)
	h.Contains(t, "the saved profile", w.export(t, "restore"), append(everyCookie, `"\ud800\u0000</script>`, "framed")...)
}

// inFrame opens the site's /frame in a frame, which is removed once it has told its user.
func inFrame(page h.Page, origin string, login ...string) string {
	return page.Eval(fmt.Sprintf(`new Promise(resolve => {
		const frame = Object.assign(document.createElement('iframe'), {src: %q});
		onmessage = ({data}) => { frame.remove(); resolve(data) };
		document.body.append(frame);
	})`, origin+"/frame?"+strings.Join(login, "")))
}

func testSave(t *testing.T, w *world) {
	left, closed, open, framed, cleared := newSite(t), newSite(t), newSite(t), newSite(t), newSite(t)
	w.put(t, "save", fmt.Sprintf(`{"origins": [
		{"origin": "https://unvisited.test", "localStorage": [{"name": "user", "value": "kept"}]},
		{"origin": %q, "localStorage": [{"name": "user", "value": "logged-out"}]}]}`, cleared.URL))
	hold := w.saver(t, "save")
	c := hold.Connect()
	context := c.NewContext()
	page := c.OpenIn(context, left.login("left"))
	page.Eval(`navigator.serviceWorker.register('/worker.js').then(() => navigator.serviceWorker.ready).then(() => 0)`)
	navigate(page, cleared.URL+"/")
	page.Eval(`localStorage.clear()`)
	navigate(page, closed.login("closed"))
	c.Call("Target.closeTarget", h.P{"targetId": page.TargetID})
	page = c.OpenIn(context, open.login("open"))
	inFrame(page, framed.CrossURL, "framed")

	c.Call("Target.setDiscoverTargets", h.P{"discover": true})
	created := len(c.Events("Target.targetCreated"))
	c.Call("Target.disposeBrowserContext", h.P{"browserContextId": context})
	h.Equal(t, "targets that the capture showed", len(c.Events("Target.targetCreated")), created)
	h.Contains(t, "the profile before the release", w.export(t, "save"), "logged-out")
	release(t, hold)

	saved := w.export(t, "save")
	users := map[string]string{}
	for _, key := range []string{"origins", "partitionedOrigins"} {
		for _, origin := range gson.NewFrom(saved).Get(key).Arr() {
			users[origin.Get("origin").Str()] = strings.TrimPrefix(origin.Get("localStorage.0.value").Str(), secret+"-")
		}
	}
	h.Equal(t, "the saved users", users, map[string]string{
		"https://unvisited.test": "kept", left.URL: "left", closed.URL: "closed", open.URL: "open", framed.CrossURL: "framed",
	})
	page = w.Lease(t, &pb.LeaseOptions{Profile: "save"}).Connect().Open(open.URL + "/")
	h.Equal(t, "the next lease", page.Title(), loggedIn("open"))
	h.Equal(t, "its frame", inFrame(page, framed.CrossURL), "framed")
}

func testLastContext(t *testing.T, w *world) {
	site := newSite(t)
	hold := w.saver(t, "last")
	c := hold.Connect()
	older, newer := c.NewContext(), c.NewContext()
	page := c.OpenIn(older, site.login("ada"))
	c.OpenIn(newer, site.login("bob"))
	page.Eval("0")
	c.Call("Target.disposeBrowserContext", h.P{"browserContextId": older})
	c.Open("about:blank").Eval("0")
	c.Call("Target.disposeBrowserContext", h.P{"browserContextId": newer})
	release(t, hold)
	h.Equal(t, "the user of the context that was driven last", w.user(t, "last"), "ada")

	hold = w.saver(t, "last")
	hold.Connect().Call("Storage.clearCookies", nil)
	release(t, hold)
	h.Contains(t, "after clearing cookies without a page", w.export(t, "last"), `"cookies":[]`, "ada")
}

func testEnds(t *testing.T, w *world) {
	site := newSite(t)
	w.put(t, "ends", site.stateOf("ada"))

	release(t, w.saver(t, "ends"))
	reader := w.Lease(t, &pb.LeaseOptions{Profile: "ends"})
	reader.Connect().Open(site.login("reader"))
	release(t, reader)

	revoked := w.saver(t, "ends")
	c := revoked.Connect()
	context := c.NewContext()
	c.OpenIn(context, site.login("revoked"))
	c.Call("Target.disposeBrowserContext", h.P{"browserContextId": context})
	w.Ctl(t, "revoke", revoked.ID()).Succeeds()
	h.Contains(t, "the warning", revoked.End().GetWarning(), "not saved", "clean release")
	h.Equal(t, "the user after leases that must not save", w.user(t, "ends"), "ada")

	// A page that shows a dialog answers nothing.
	hold := w.saver(t, "ends")
	c = hold.Connect()
	page := c.Open(site.login("bob"))
	page.Call("Page.enable", nil)
	page.Send("Runtime.evaluate", h.P{"expression": "alert()"})
	c.AwaitEvent("Page.javascriptDialogOpening")
	c.Call("Browser.close", nil)
	c.AwaitClosed()
	next := w.Lease(t, &pb.LeaseOptions{Profile: "ends"})
	h.Equal(t, "a lease that is asked for during the save", next.Connect().Open(site.URL+"/").Title(), loggedIn("bob"))
}

func testLarge(t *testing.T, w *world) {
	const quota = 5 << 20
	site := newSite(t)
	origin := func(url, letter string) string {
		return fmt.Sprintf(`{"origin":%q,"localStorage":[{"name":"big","value":"%s"}]}`, url, strings.Repeat(letter, quota-3))
	}
	w.put(t, "large", `{"origins":[`+origin(site.URL, "<")+","+origin(site.CrossURL, "x")+`]}`)
	hold := w.saver(t, "large")
	page := hold.Connect().Open(site.CrossURL + "/")
	h.Equal(t, "a full localStorage", page.Eval(`localStorage.big.length + ''`), fmt.Sprint(quota-3))
	page.Eval(`void (localStorage.big = localStorage.big.toUpperCase())`)
	navigate(page, site.URL+"/")
	release(t, hold)
	want := `{"cookies":[],"origins":[` + origin(site.URL, "<") + "," + origin(site.CrossURL, "X") + "]}\n"
	h.Equal(t, "the export is what the pages had", w.export(t, "large") == want, true)
}
