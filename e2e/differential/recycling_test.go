package differential_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/browserbroker/browserbroker/broker/recycle"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

var row = regexp.MustCompile(`(?m)^[a-z-]+=[a-z]+$`)

func TestEachRowOfTheTable(t *testing.T) {
	table, err := os.ReadFile("testdata/recycling.txt")
	h.Check(t, err)
	cases := row.FindAllString(string(table), -1)
	if len(cases) < 40 {
		t.Fatalf("the table has only %v", cases)
	}
	b := startBroker(t)
	for some := range slices.Chunk(cases, 8) {
		compareCases(t, b, nil, some...)
	}
}

// compareCases takes cases of recycling.js as NAME=OUTCOME. The script asks on a socket how contexts have ended.
func compareCases(t *testing.T, b *h.Broker, options []string, cases ...string) {
	t.Helper()
	socket := filepath.Join(h.TempDir(t), "outcomes")
	listener, err := net.Listen("unix", socket)
	h.Check(t, err)
	defer listener.Close()
	//nolint:errcheck // it ends with the listener
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(outcomes(b))
	}))
	certificate, key := h.Certificate(t, "localhost", "127.0.0.1")
	compare(t, b, options, "recycling.js", append([]string{certificate, key, socket}, cases...)...)
}

// used returns a context that has been closed and wiped.
func used(t *testing.T, b *h.Broker, cdp *h.CDP, url string, use func(h.Page)) (contextID string, page h.Page) {
	t.Helper()
	h.Until(t, "a recycled context", func() bool {
		before, all := closed(t, b, "recycled"), b.Metric(t, "contexts_closed_total")
		contextID = cdp.NewContext()
		page = cdp.OpenIn(contextID, "about:blank")
		page.Call("Page.navigate", h.P{"url": url})
		page.AwaitLoad(url)
		use(page)
		cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": contextID})
		h.Until(t, "the wipe", func() bool { return b.Metric(t, "contexts_closed_total") > all })
		return closed(t, b, "recycled") > before
	})
	return contextID, page
}

func TestTheIdsOfAClosedContextFindNothing(t *testing.T) {
	b, site := h.StartBroker(t), h.NewSite(t, nil)
	cdp := b.Connect(t)
	oldContext, oldPage := used(t, b, cdp, site.URL+"/", func(h.Page) {})
	h.Equal(t, "the contexts meanwhile", len(cdp.Contexts()), 0)
	h.Equal(t, "the pages meanwhile", len(cdp.Pages()), 0)

	next := cdp.NewContext()
	page := cdp.OpenIn(next, "about:blank")
	h.Refused(t, "a second disposal",
		cdp.Err("Target.disposeBrowserContext", h.P{"browserContextId": oldContext}), oldContext)
	h.Refused(t, "closing the old page", cdp.Err("Target.closeTarget", h.P{"targetId": oldPage.TargetID}), "No target")
	h.Refused(t, "the old session", oldPage.Err("Page.enable", nil), "not found")
	h.Equal(t, "the main frame's id", page.Call("Page.getFrameTree", nil).Get("frameTree.frame.id").Str(), page.TargetID)
	h.Equal(t, "the page's context", page.Context(), next)
}

func TestNoWayOfAskingShowsTheLastWindow(t *testing.T) {
	b, site := h.StartBroker(t), h.NewSite(t, nil)
	cdp := b.Connect(t)
	window := func(page h.Page) int { return page.Call("Browser.getWindowForTarget", nil).Get("windowId").Int() }
	const size = "[innerWidth, innerHeight, outerWidth, outerHeight].join()"
	for name, ask := range map[string]func(h.Page) string{
		"a script": func(page h.Page) string { return page.Eval(size) },
		"its layout": func(page h.Page) string {
			return page.Call("Page.getLayoutMetrics", nil).Get("cssLayoutViewport").JSON("", "")
		},
		"its session": func(page h.Page) string {
			return page.Call("Browser.getWindowForTarget", nil).Get("bounds").JSON("", "")
		},
		"its id": func(page h.Page) string {
			return cdp.Call("Browser.getWindowForTarget", h.P{"targetId": page.TargetID}).Get("bounds").JSON("", "")
		},
		"its window": func(page h.Page) string {
			return cdp.Call("Browser.getWindowBounds", h.P{"windowId": window(page)}).Get("bounds").JSON("", "")
		},
		"a change of one side": func(page h.Page) string {
			cdp.Call("Browser.setWindowBounds", h.P{"windowId": window(page), "bounds": h.P{"width": 900}})
			return cdp.Call("Browser.getWindowBounds", h.P{"windowId": window(page)}).Get("bounds").JSON("", "")
		},
	} {
		used(t, b, cdp, site.URL+"/", func(page h.Page) {
			cdp.Call("Browser.setWindowBounds", h.P{"windowId": window(page), "bounds": h.P{"width": 1111, "height": 555}})
			h.UntilEqual(t, "the size", func() string { return page.Eval(size) }, "1111,555,1111,555")
		})
		recycled := ask(cdp.OpenIn(cdp.NewContext(), "about:blank"))
		h.Equal(t, "the answer of "+name, recycled, ask(cdp.OpenIn(cdp.NewContext(), "about:blank")))
	}
}

func TestAKeptPageTakesTheSizeThatIsAskedFor(t *testing.T) {
	b, site := h.StartBroker(t), h.NewSite(t, nil)
	cdp := b.Connect(t)
	for _, size := range [][2]int{{100, 100}, {1920, 1080}, {10_000, 333}} {
		open := func(in string) string {
			id := cdp.Call("Target.createTarget",
				h.P{"url": "about:blank", "browserContextId": in, "width": size[0], "height": size[1]})
			page := cdp.Attach(id.Get("targetId").Str())
			return page.Call("Browser.getWindowForTarget", nil).Get("bounds").JSON("", "") +
				page.Eval("[innerWidth, innerHeight, outerWidth, outerHeight, screenX, screen.width, screen.height].join()")
		}
		used(t, b, cdp, site.URL+"/", func(h.Page) {})
		in := cdp.NewContext()
		kept := open(in)
		h.Equal(t, "the window, against that of a second page", kept, open(in))
	}
}

func TestALaunchWithAWindowSizeRecycles(t *testing.T) {
	b := h.StartBroker(t)
	cdp := b.Lease(t, &pb.LeaseOptions{LaunchFlags: []string{"--window-size=1000,700"}}).Connect()
	used(t, b, cdp, h.NewSite(t, nil).URL+"/", func(h.Page) {})
	h.Equal(t, "the next window",
		cdp.OpenIn(cdp.NewContext(), "about:blank").Eval("[outerWidth, innerHeight].join()"), "1000,700")
}

func TestAWorldDoesNotShowTheLastOrigin(t *testing.T) {
	b, site := h.StartBroker(t), h.NewSite(t, nil)
	cdp := b.Connect(t)
	origin := func(page h.Page) string {
		page.Call("Runtime.enable", nil)
		page.Call("Page.createIsolatedWorld",
			h.P{"frameId": page.TargetID, "worldName": "utility", "grantUniveralAccess": true})
		return cdp.AwaitEvent("Runtime.executionContextCreated", "utility", page.TargetID).Params.Get("context.origin").Str()
	}
	used(t, b, cdp, site.URL+"/", func(page h.Page) { origin(page) })
	recycled := origin(cdp.OpenIn(cdp.NewContext(), "about:blank"))
	h.Equal(t, "the world's origin", recycled, origin(cdp.OpenIn(cdp.NewContext(), "about:blank")))
}

func TestAWipeFreesTheLastPagesHeap(t *testing.T) {
	b, site := h.StartBroker(t), h.NewSite(t, nil)
	cdp := b.Connect(t)
	megabytes := func(page h.Page) int { return page.Call("Runtime.getHeapUsage", nil).Get("usedSize").Int() >> 20 }
	var before int
	used(t, b, cdp, site.URL+"/", func(page h.Page) {
		page.Eval("window.all = Array.from({ length: 1e6 }, (_, i) => ({ i })), 'made'")
		before = megabytes(page)
	})
	if after := megabytes(cdp.OpenIn(cdp.NewContext(), "about:blank")); before < 15 || after > 5 {
		t.Errorf("the heap had %d MB, and has %d MB for the next context", before, after)
	}
}

func TestARecycledContextGoesWithItsLease(t *testing.T) {
	b, site := h.StartBroker(t, "--warm-contexts", "0"), h.NewSite(t, nil)
	renderers := func() int { return b.Descendants().With("--type=renderer") }
	hold := b.Lease(t, nil)
	used(t, b, hold.Connect(), site.URL+"/", func(h.Page) {})
	h.UntilEqual(t, "the renderers while it waits", renderers, 1)
	hold.Release()
	h.UntilEqual(t, "the renderers after the release", renderers, 0)
}

func TestFreshContextsAreNotRecycled(t *testing.T) {
	b := h.StartBroker(t)
	cdp := b.Lease(t, &pb.LeaseOptions{FreshContexts: true}).Connect()
	id := cdp.NewContext()
	cdp.OpenIn(id, "about:blank")
	cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": id})
	h.Equal(t, "contexts that were not tried", closed(t, b, string(recycle.Off)), 1)
}

func TestRecyclingBesideOtherFeatures(t *testing.T) {
	b := startBroker(t)
	compareCases(t, b, []string{"--evidence", "always", "--video", "--profile", "empty", "--save-profile"},
		"storage=recycled", "cache=recycled", "popup=recycled", "service-worker=recycled", "client-hints=header")
}

func TestAContextThatClosesDuringANavigationIsRecycled(t *testing.T) {
	b, site := h.StartBroker(t), h.NewSite(t, nil)
	cdp := b.Connect(t)
	for range 40 {
		id := cdp.NewContext()
		page := cdp.OpenIn(id, "about:blank")
		page.Call("Page.navigate", h.P{"url": site.URL + "/"})
		cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": id})
	}
	if got := outcomes(b); got["check"] > 0 || got["recycled"] < 30 {
		t.Errorf("the contexts ended so: %v", got)
	}
}

func TestAClientThatDoesNotListenToTheNetworkLeavesNothing(t *testing.T) {
	b := h.StartBroker(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hints" {
			w.Header().Set("Accept-CH", "Device-Memory")
		}
		_, _ = io.WriteString(w, "<body>")
	}))
	defer site.Close()
	cdp := b.Connect(t)
	const failSockets = `Promise.all([1, 2, 3].map(() => new Promise(end => new WebSocket("/").onclose = ` +
		`end))).then(() => "failed")`
	for _, each := range []struct {
		outcome string
		use     func(h.Page)
	}{
		{"header", func(page h.Page) {
			page.Call("Page.navigate", h.P{"url": site.URL + "/hints"})
			page.AwaitLoad(site.URL + "/hints")
		}},
		{"websockets", func(page h.Page) { page.Eval(failSockets) }},
		{"websockets", func(page h.Page) {
			page.Call("Network.enable", nil)
			page.Call("Network.disable", nil)
			page.Eval(failSockets)
		}},
	} {
		before, id := closed(t, b, each.outcome), cdp.NewContext()
		page := cdp.OpenIn(id, "about:blank")
		page.Call("Page.navigate", h.P{"url": site.URL + "/"})
		page.AwaitLoad(site.URL + "/")
		each.use(page)
		cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": id})
		h.UntilEqual(t, "the contexts that ended as "+each.outcome,
			func() float64 { return closed(t, b, each.outcome) }, before+1)
	}
}

func TestOperatorsKnowARecycledPageByItsClientsID(t *testing.T) {
	b, site := h.StartBroker(t), h.NewSite(t, nil)
	hold := b.Lease(t, nil)
	cdp := hold.Connect()
	_, last := used(t, b, cdp, site.URL+"/", func(h.Page) {})
	page := cdp.OpenIn(cdp.NewContext(), "about:blank")
	page.Call("Page.navigate", h.P{"url": site.URL + "/"})
	page.AwaitLoad(site.URL + "/")
	screenshot := func(id string) *h.Process {
		return b.Ctl(t, "screenshot", hold.ID(), "--page", id, "--out", filepath.Join(h.TempDir(t), "page.png"))
	}
	screenshot(page.TargetID).Succeeds()
	screenshot(last.TargetID).Fails("has no page")
}

// Chrome sometimes has no picture of the blank page yet when the wipe resets its fonts.
func TestContextsThatSetFontsPassTheCheck(t *testing.T) {
	b := startBroker(t)
	cdp := b.Connect(t)
	for range 60 {
		contextID := cdp.NewContext()
		page := cdp.OpenIn(contextID, "about:blank")
		page.Call("Page.navigate", h.P{"url": "data:text/html,text"})
		page.AwaitLoad("data:text/html,text")
		page.Call("Page.setFontFamilies", h.P{"fontFamilies": h.P{"standard": "Monospace"}})
		cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": contextID})
	}
	h.Equal(t, "the contexts that failed the check", closed(t, b, "check"), 0)
	h.Equal(t, "whether any was recycled", closed(t, b, "recycled") > 0, true)
}
