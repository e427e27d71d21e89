package scope_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

var swiss = &pb.LeaseOptions{Context: &pb.ContextOptions{
	Viewport: &pb.Viewport{Width: 801, Height: 503}, UserAgent: "Lease/1.0", Locale: "de-CH", TimeZone: "Asia/Tokyo",
}}

// What site/probe.js reports: the user agent and its header, the language and its header, Intl's locale and time zone.
const (
	swissReport = "Lease/1.0 Lease/1.0 de-CH de-CH de-CH Asia/Tokyo"
	size        = "innerWidth + 'x' + innerHeight"
)

func testContextOptions(t *testing.T, w *world) {
	client := w.Lease(t, swiss).Connect()
	page := client.Open(w.site.URL + "/site/page.html?options")
	h.Equal(t, "the viewport", page.Eval(size), "801x503")
	h.Equal(t, "the page's first script", page.Eval("report"), swissReport)
	w.requestHadOptions(t, "options")
	for _, c := range []struct{ kind, target, file string }{
		{"frame", "", "page.html"}, {"dedicated", "", "probe.js"},
		{"popup", "page", "page.html"}, {"noopener", "page", "page.html"},
		{"shared", "shared_worker", "probe.js"}, {"service", "service_worker", "probe.js"},
	} {
		compared := func(report string) string {
			if strings.HasSuffix(c.target, "_worker") { // where CDP cannot change navigator.userAgent
				return report[max(0, strings.LastIndex(report, "Lease/")):]
			}
			return report
		}
		first := page.Eval("start." + c.kind + "()")
		if c.target == "" || !w.ResumesEarly {
			h.Equal(t, "the first script of a "+c.kind, compared(first), compared(swissReport))
			if c.file == "page.html" {
				w.requestHadOptions(t, "options-"+c.kind)
			}
		}
		if c.target != "" {
			started := client.Attach(client.AwaitTarget(c.target, w.site.URL+"/site/"+c.file+"?options-"+c.kind).ID)
			h.UntilEqual(t, "a later script of a "+c.kind,
				func() string { return compared(started.Eval("probe()")) }, compared(swissReport))
			if c.target == "page" {
				h.Equal(t, "the viewport of a "+c.kind, started.Eval(size), "801x503")
			}
		}
	}

	other := w.site.CrossURL + "/site/page.html"
	page.Call("Page.navigate", h.P{"url": other})
	page.AwaitLoad(other)
	h.Equal(t, "after a cross-site navigation", page.Eval("report"), swissReport)
	h.Equal(t, "in a second context", client.OpenIn(client.NewContext(), other).Eval("report"), swissReport)
	h.Omits(t, "a neighbour's page", w.Connect(t).Open(other).Eval("report"), "Lease", "de-CH", "Tokyo")
}

func (w *world) requestHadOptions(t *testing.T, query string) {
	t.Helper()
	stored, _ := w.requests.Load("/site/page.html?" + query)
	header, _ := stored.(http.Header)
	h.Equal(t, "User-Agent of the request for "+query, header.Get("User-Agent"), "Lease/1.0")
	h.Contains(t, "Accept-Language of the request for "+query, header.Get("Accept-Language"), "de-CH")
}

func testOverrides(t *testing.T, w *world) {
	lease, url := w.Lease(t, swiss), w.site.URL+"/site/page.html"
	client := lease.Connect()
	page := client.Open(url)
	for _, bad := range []any{7, "Nowhere/Land"} { // one for the broker to refuse, and one for the browser
		h.Refused(t, "a bad time zone", page.Err("Emulation.setTimezoneOverride", h.P{"timezoneId": bad}))
	}
	h.Refused(t, "a bad user agent", page.Err("Emulation.setUserAgentOverride", h.P{"userAgent": "two\nlines"}))
	h.Equal(t, "after refused overrides", page.Eval("probe()"), swissReport)
	page.Call("Emulation.setTimezoneOverride", h.P{"timezoneId": "America/Lima"})
	h.Equal(t, "with one override", page.Eval("probe()"), strings.Replace(swissReport, "Asia/Tokyo", "America/Lima", 1))
	page.Call("Emulation.setLocaleOverride", h.P{"locale": "fr-CA"})
	page.Call("Emulation.setUserAgentOverride", h.P{"userAgent": "Client/2.0", "acceptLanguage": "fr-CA"})
	page.Call("Emulation.setDeviceMetricsOverride",
		h.P{"width": 640, "height": 480, "deviceScaleFactor": 1, "mobile": false})
	const own = "Client/2.0 Client/2.0 fr-CA fr-CA fr-CA America/Lima"
	page.Call("Page.navigate", h.P{"url": url + "?again"})
	page.AwaitLoad(url + "?again")
	h.Equal(t, "with the client's overrides", page.Eval("report"), own)
	h.Equal(t, "the client's viewport", page.Eval(size), "640x480")
	client.Call("Target.closeTarget", h.P{"targetId": page.TargetID})

	// Playwright pauses each new target and sets its own options there.
	got := h.Node(t, "testdata/options.js", lease.Grant().GetCdpUrl(), url).Succeeds()
	lines, want := strings.Split(got, "\n"), []string{
		"default page " + swissReport, "default popup " + swissReport, "default frame " + swissReport,
		"default dedicated " + swissReport, "default size 801x503",
		"own page " + own, "own popup " + own, "own frame " + own, "own size 640x480",
	}
	if w.ResumesEarly { // a Playwright server starts a popup itself, before or after its options are set
		isPopup := func(line string) bool { return strings.Contains(line, " popup ") }
		h.Equal(t, "the number of lines", len(lines), len(want))
		lines, want = slices.DeleteFunc(lines, isPopup), slices.DeleteFunc(want, isPopup)
	}
	h.Equal(t, "Playwright's pages", lines, want)
}
