//go:build soak

package soak_test

import (
	"flag"
	"fmt"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

var contexts = flag.Int("contexts", 20_000, "how many contexts to recycle")

func TestRecycling(t *testing.T) {
	const parts, workers = 5, 4
	const leave = `[localStorage.length, sessionStorage.length, document.cookie, localStorage.a = sessionStorage.a = ` +
		`document.cookie = "a=1"].join()`
	b, site := h.StartBroker(t), h.NewSite(t, nil)
	var first [2]float64
	for part := range parts {
		t.Run(fmt.Sprint("part ", part), func(t *testing.T) {
			for worker := range workers {
				t.Run(fmt.Sprint("worker ", worker), func(t *testing.T) {
					t.Parallel()
					cdp := b.Connect(t)
					for range *contexts / parts / workers {
						id := cdp.NewContext()
						page := cdp.OpenIn(id, "about:blank")
						page.Call("Page.navigate", h.P{"url": site.URL + "/"})
						page.AwaitLoad(site.URL + "/")
						h.Equal(t, "what a context finds", page.Eval(leave), "0,0,,a=1")
						cdp.Call("Target.disposeBrowserContext", h.P{"browserContextId": id})
					}
				})
			}
		})
		b.AwaitLeases(t, 0)
		now := [2]float64{b.Itself().Megabytes(), b.Descendants().Megabytes()}
		t.Logf("the broker has %.0f MB, and its browsers %.0f MB", now[0], now[1])
		if part == 0 {
			first = now
		}
		if now[0] > 1.25*first[0] || now[1] > 1.5*first[1] {
			t.Errorf("memory has grown from %.0f MB", first)
		}
	}
	recycled := b.Metric(t, `contexts_closed_total{outcome="recycled"}`)
	t.Logf("%.0f of %d contexts were recycled", recycled, *contexts)
	if recycled < 0.9*float64(*contexts) {
		t.Error("that is too few")
	}
}
