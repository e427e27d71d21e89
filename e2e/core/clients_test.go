package core_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
	"github.com/go-rod/rod"

	"github.com/browserbroker/browserbroker/client"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// meetingPage stores its title in a cookie, and reads it back once every worker has stored its own.
const meetingPage = h.Form + `<script>
async function meet() {
  document.cookie = "who=" + document.title;
  await fetch("/meet", {method: "POST"});
  return document.cookie;
}
</script>`

// meeting answers when n requests have come, which proves that their workers run at the same time.
func meeting(n int) http.Handler {
	var arrived atomic.Int32
	all := make(chan struct{})
	return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if int(arrived.Add(1)) == n {
			close(all)
		}
		select {
		case <-all:
		case <-r.Context().Done():
		}
	})
}

func TestClientsSideBySide(t *testing.T) {
	for _, backend := range []h.Backend{h.LaunchedChromium, h.LaunchedShell} {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			broker := backend.Prepare(t).Start(t, h.BrokerOptions{})
			viaCtl, ctx := broker.CtlLease(t), h.Context(t)
			goWorkers := map[string]func(url, name string) (string, error){
				"chromedp-sdk": func(url, name string) (string, error) { return sdkWorker(ctx, broker.Addr, url, name) },
				"chromedp-url": func(url, name string) (string, error) { return urlWorker(ctx, viaCtl.CDPURL, url, name) },
				"rod": func(url, name string) (string, error) {
					return rodWorker(ctx, "ws://"+broker.HTTPAddr+"/cdp", url, name)
				},
			}
			nodeWorkers := map[string]*h.Process{"playwright": nil, "puppeteer": nil}
			site := h.NewSite(t, h.Routes{"/": h.HTML(meetingPage), "/meet": meeting(len(goWorkers) + len(nodeWorkers))})

			var running sync.WaitGroup
			t.Cleanup(running.Wait)
			for name, work := range goWorkers {
				running.Go(func() {
					seen, err := work(site.URL, name)
					h.Equal(t, name, fmt.Sprint(seen, " ", err), "who="+name+" 1 <nil>")
				})
			}
			for name := range nodeWorkers {
				nodeWorkers[name] = broker.RunNode(t, "testdata/worker.js", name, site.URL, name)
			}
			for name, worker := range nodeWorkers {
				h.Equal(t, name, worker.Succeeds(), "who="+name+" 1")
			}
			running.Wait()

			h.Equal(t, "browsers launched", broker.Metric(t, `browser_connects_total{backend="launch"}`), 1)
			h.UntilEqual(t, "clean releases of all but the held lease",
				func() float64 { return broker.Metric(t, `leases_ended_total{reason="released"}`) }, 4)
		})
	}
}

// Each worker returns its cookie and the number of pages that it sees.

func sdkWorker(ctx context.Context, address, url, name string) (string, error) {
	broker, err := client.Dial(address)
	if err != nil {
		return "", err
	}
	defer broker.Close()
	lease, err := broker.Acquire(ctx, client.LeaseOptions{})
	if err != nil {
		return "", err
	}
	tab, closeTab := lease.Chromedp(ctx)
	defer closeTab()
	return chromedpSteps(tab, url, name)
}

func urlWorker(ctx context.Context, cdpURL, url, name string) (string, error) {
	ctx, disconnect := remote.NewAllocator(ctx, cdpURL)
	defer disconnect()
	tab, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	return chromedpSteps(tab, url, name)
}

func chromedpSteps(tab context.Context, url, name string) (string, error) {
	err := chromedp.Do(tab,
		chromedp.Navigate(url), chromedp.SendKeys(chromedp.ID("text"), name), chromedp.Click(chromedp.CSS("button")))
	if err != nil {
		return "", err
	}
	cookie, err := chromedp.Run(tab, chromedp.Evaluate[string]("meet()", func(p *runtime.EvaluateParams) {
		p.AwaitPromise = new(true)
	}))
	if err != nil {
		return "", err
	}
	targets, err := chromedp.Targets(tab)
	return fmt.Sprint(cookie, " ", len(targets)), err
}

func rodWorker(ctx context.Context, cdpURL, url, name string) (seen string, err error) {
	err = rod.Try(func() {
		browser := rod.New().Context(ctx).ControlURL(cdpURL).MustConnect()
		page := browser.MustPage(url).MustWaitLoad()
		page.MustElement("#text").MustInput(name)
		page.MustElement("button").MustClick()
		cookie := page.MustEval("() => meet()").Str()
		if cookies := browser.MustGetCookies(); len(cookies) != 1 || cookies[0].Value != name {
			panic(fmt.Sprint("the browser's cookies are ", cookies))
		}
		seen = fmt.Sprint(cookie, " ", len(browser.MustPages()))
		browser.MustClose()
	})
	return seen, err
}
