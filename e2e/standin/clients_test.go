package standin_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// workerVariable makes the test program one of goWorkers, which print the title of a URL.
const workerVariable = "STANDIN_TEST_WORKER"

var goWorkers = map[string]func(url string){
	"chromedp": func(url string) {
		ctx, cancel := chromedp.NewContext(context.Background())
		defer cancel()
		if err := chromedp.Do(ctx, chromedp.Navigate(url)); err != nil {
			log.Panic(err)
		}
		title, err := chromedp.Run(ctx, chromedp.Title())
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(title)
	},
	"rod": func(url string) {
		path, _ := launcher.LookPath()
		l := launcher.New().Bin(path).Leakless(false).RemoteDebuggingPort(0)
		defer l.Cleanup()
		browser := rod.New().ControlURL(l.MustLaunch()).MustConnect()
		defer browser.MustClose()
		fmt.Println(browser.MustPage(url).MustWaitLoad().MustInfo().Title)
	},
	"rod with its flag": func(url string) {
		browser := rod.New().MustConnect()
		defer browser.MustClose()
		fmt.Println(browser.MustPage(url).MustWaitLoad().MustInfo().Title)
	},
}

func TestClients(t *testing.T) {
	t.Parallel()
	b := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t)
	site := h.NewSite(t, nil).URL
	// Each client has a browser of the machine at hand too, so the broker has to confirm that it was asked.
	client := func(name string, leases float64, use func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			const released = `leases_ended_total{reason="released"}`
			before := b.Metric(t, released)
			use(t)
			b.AwaitLeases(t, 0)
			h.Equal(t, "leases", b.Metric(t, released)-before, leases)
		})
	}

	client("Playwright", 5, func(t *testing.T) {
		p := runNode(t, b, "playwright.js", "playwright-core", site)
		standing := b.Status(t).GetBrowsers()[0].GetId()
		browsers := strings.Fields(p.Stdout())
		h.Equal(t, "browsers of the launches", browsers[:3], []string{standing, browsers[4], standing})
		h.Omits(t, "full Chrome's browser", browsers[4], standing)
		h.Contains(t, "stderr", p.Stderr(), "gets a headless one")
	})
	client("an older Playwright", 5, func(t *testing.T) { runNode(t, b, "playwright.js", "playwright-core-old", site) })
	client("Puppeteer", 2, func(t *testing.T) { runNode(t, b, "puppeteer.js", site, "launched") })
	client("Lighthouse's launcher", 1, func(t *testing.T) { runNode(t, b, "lighthouse.js", site) })
	client("Karma", 2, func(t *testing.T) {
		p := run(t, b, "node", script(t, "karma.js")).Isolated().Start(t)
		h.Contains(t, "stdout", p.Succeeds(), "2 passed")
		h.Contains(t, "stderr", p.Stderr(), "without its --remote-debugging-port")
	})
	for name := range goWorkers {
		client(name, 1, func(t *testing.T) {
			program, err := os.Executable()
			h.Check(t, err)
			c := run(t, b, program, site)
			if name == "rod with its flag" {
				c.Args = append(c.Args, "-rod=bin=chrome")
			}
			c.Env = append(c.Env, workerVariable+"="+name, "TMPDIR="+h.TempDir(t))
			h.Equal(t, "title", c.Start(t).Succeeds(), "form")
		})
	}
	client("chromedriver", 1, func(t *testing.T) { useChromedriver(t, b, site) })
	client("chromedriver with BiDi", 1, func(t *testing.T) { useBiDi(t, b, site) })
}
