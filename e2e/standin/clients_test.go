package standin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"

	h "github.com/browserbroker/browserbroker/e2e/harness"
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

	client("Playwright", 4, func(t *testing.T) {
		p := runNode(t, b, "playwright.js", "playwright-core", site)
		standing := b.Status(t).GetBrowsers()[0].GetId()
		h.Equal(t, "browsers of the headless launches", strings.Fields(p.Stdout())[:3], []string{standing, standing, standing})
		h.Contains(t, "stderr", p.Stderr(), "gets a headless one", "--disable-web-security", "--user-data-dir")
	})
	client("an older Playwright", 4, func(t *testing.T) { runNode(t, b, "playwright.js", "playwright-core-old", site) })
	client("Puppeteer", 2, func(t *testing.T) { runNode(t, b, "puppeteer.js", site) })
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
}

func useChromedriver(t *testing.T, b *h.Broker, site string) {
	c := run(t, b, "sh", "-c", `echo "$CHROME_BIN"; exec chromedriver --port=0`)
	c.Env = append(c.Env, "TMPDIR="+h.TempDir(t))
	driver := c.Start(t)
	base := "http://127.0.0.1:" + strings.Fields(driver.AwaitStdout(`successfully on port \d+\b\.`))[3]
	base = strings.TrimSuffix(base, ".") + "/session"
	call := func(method, path string, body h.P) h.JSON {
		t.Helper()
		content, err := json.Marshal(body)
		h.Check(t, err)
		request, err := http.NewRequestWithContext(h.Context(t), method, base+path, bytes.NewReader(content))
		h.Check(t, err)
		response, err := http.DefaultClient.Do(request)
		h.Check(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s %s: %v %.500s", method, path, err, answer)
		}
		return decode[h.JSON](t, string(answer)).Get("value")
	}
	find := func(selector string) string {
		element := call(http.MethodPost, "/element", h.P{"using": "css selector", "value": selector})
		return "/element/" + element.Get("element-6066-11e4-a52e-4f735466cecf").Str()
	}

	standIn, _, _ := strings.Cut(driver.Stdout(), "\n")
	options := h.P{"binary": standIn, "args": []string{"headless=new", "no-sandbox", "window-size=1000,700"}}
	session := call(http.MethodPost, "", h.P{"capabilities": h.P{"alwaysMatch": h.P{"goog:chromeOptions": options}}})
	base += "/" + session.Get("sessionId").Str()
	call(http.MethodPost, "/url", h.P{"url": site})
	call(http.MethodPost, find("#text")+"/value", h.P{"text": "typed"})
	call(http.MethodPost, find("button")+"/click", h.P{})
	h.Equal(t, "title", call(http.MethodGet, "/title", h.P{}).Str(), "typed")
	h.Equal(t, "window's width", call(http.MethodGet, "/window/rect", h.P{}).Get("width").Int(), 1000)
	call(http.MethodPost, "/window/new", h.P{"type": "tab"})
	h.Equal(t, "windows", len(call(http.MethodGet, "/window/handles", h.P{}).Arr()), 2)
	call(http.MethodDelete, "", h.P{})
}
