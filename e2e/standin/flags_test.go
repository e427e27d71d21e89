package standin_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func withFlags(flags ...string) *pb.LeaseOptions { return &pb.LeaseOptions{LaunchFlags: flags} }

// echo's page is titled with how it was asked for.
var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/sw.js" {
		w.Header().Set("Content-Type", "text/javascript")
		return
	}
	w.Header().Set("Content-Type", "text/html")
	_, _ = fmt.Fprintf(w, "<title>%s | %s | %s</title>", r.Host, r.UserAgent(), r.Header.Get("Accept-Language"))
})

func TestFlagsApplyToTheLeaseAlone(t *testing.T) {
	t.Parallel()
	for _, backend := range []h.Backend{h.LaunchedShell, h.LaunchedChromium} {
		t.Run(backend.Name, func(t *testing.T) {
			b := backend.Prepare(t).Start(t, h.BrokerOptions{})
			secure := httptest.NewUnstartedServer(echo)
			secure.Config.ErrorLog = log.New(io.Discard, "", 0)
			secure.StartTLS()
			t.Cleanup(secure.Close)
			o := startHost(t, b, "--user-agent=default", "--viewport=300x200")

			_, c := o.connect(t, "--window-size=1111,777", "--user-agent=Flagged/1", "--accept-lang=de-CH,fr",
				"--ignore-certificate-errors", "--disable-popup-blocking", secure.URL)
			first := firstPage(c)
			first.AwaitLoad(secure.URL + "/")
			const size = `[innerWidth, outerWidth, outerHeight].join()`
			for _, page := range []h.Page{first, c.OpenIn(c.NewContext(), secure.URL)} {
				h.Contains(t, "request", page.Title(), "| Flagged/1 | de-CH,", "fr;q=")
				h.Equal(t, "language", page.Eval(`navigator.language`), "de-CH")
				page.AwaitTrue(size + ` === '1111,1111,777'`)
			}
			first.Eval(`void open('/popup', '', 'width=800,height=600'); void open('/tab')`)
			c.Attach(c.AwaitTarget("page", secure.URL+"/tab").ID).AwaitTrue(size + ` === '1111,1111,777'`)
			c.Attach(c.AwaitTarget("page", secure.URL+"/popup").ID).AwaitTrue(`innerWidth === 800`)
			h.Equal(t, "a service worker", first.Eval(`navigator.serviceWorker.register('/sw.js').then(() => 'registered')`),
				"registered")
			h.Equal(t, "a notice of the other kind", strings.Contains(o.Stderr(), "no headless shell"),
				backend.Name == h.LaunchedChromium.Name)

			neighbour := b.Connect(t).Open("about:blank")
			h.Contains(t, "a neighbour's error",
				neighbour.Call("Page.navigate", h.P{"url": secure.URL}).Get("errorText").Str(), "ERR_CERT")
			h.Equal(t, "browsers", len(b.Status(t).GetBrowsers()), 2)

			proxy := strings.TrimPrefix(h.NewSite(t, h.Routes{"/": echo}).URL, "http://")
			_, c = o.connect(t, "--proxy-server="+proxy, "--proxy-bypass-list=<-loopback>", "--no-startup-window")
			unserved := h.Loopback(h.FreePort(t))
			for _, page := range []h.Page{c.Open("http://" + unserved + "/"), c.OpenIn(c.NewContext(), "http://"+unserved+"/")} {
				h.Contains(t, "the proxy's page", page.Title(), unserved+" | default")
			}
		})
	}
}

func TestFlagsThatNeedABrowser(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--allow-browser-flag=--js-flags=--expose-gc", "--browser-idle-time=1s", "--max-browsers=2")
	first := b.Lease(t, withFlags("--js-flags=--expose-gc", "--mute-audio"))
	second := b.Lease(t, withFlags("--no-sandbox", "-mute-audio", "--js-flags=--expose-gc"))
	h.Equal(t, "the second lease's browser", b.Listed(t, second.ID()).GetBrowserId(),
		b.Listed(t, first.ID()).GetBrowserId())
	h.Equal(t, "gc", first.Connect().Open("about:blank").Eval(`typeof gc`), "function")
	h.Equal(t, "a neighbour's gc", b.Connect(t).Open("about:blank").Eval(`typeof gc`), "undefined")

	refusal := b.Request(t, &pb.Acquire{Options: withFlags("--js-flags=--prof")}).Err()
	h.Equal(t, "reason", h.Reason(refusal), "NOT_ALLOWED")
	h.Refused(t, "another value", refusal, "--js-flags", "--allow-browser-flag")

	third := b.Request(t, &pb.Acquire{Options: withFlags("--hide-scrollbars")})
	h.UntilEqual(t, "the place of a set that --max-browsers has no room for", third.Position, 1)
	first.Release()
	second.Release()
	third.Grant()
	third.Release()
	h.UntilEqual(t, "browsers once idle", func() int { return len(b.Status(t).GetBrowsers()) }, 1)
}

func TestFlagsOnAnAttachedBrowser(t *testing.T) {
	t.Parallel()
	b := h.AttachedShell.Prepare(t).Start(t,
		h.BrokerOptions{Flags: []string{"--allow-browser-flag=--js-flags", "--allow-borrow"}})
	site := h.NewSite(t, nil).URL
	p := runNode(t, b, "puppeteer.js", site)
	h.Equal(t, "notices for two launches",
		strings.Count(p.Stderr(), "brokerctl: the broker did not launch this browser"), 1)
	h.Refused(t, "a flag that needs a browser",
		b.Request(t, &pb.Acquire{Options: withFlags("--disable-web-security")}).Err(), "only attaches")

	_, c := startHost(t, b, "--borrow").connect(t, "--window-size=640,480", "--hide-scrollbars")
	firstPage(c).AwaitTrue(`innerWidth === 640`)
	borrowed := &pb.LeaseOptions{Borrow: true, LaunchFlags: []string{"--proxy-server=127.0.0.1:1"}}
	h.Refused(t, "a borrowed lease's proxy", b.Request(t, &pb.Acquire{Options: borrowed}).Err(),
		"--proxy-server", "--borrow")
}
