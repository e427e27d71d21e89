//go:build tools

// Package tools_test runs browser tools on their own defaults: on local browsers, and through a default broker from a
// worker that has none.
package tools_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestMain(m *testing.M) { h.Main(m) }

// Each command prints lines that begin with "result".
var tools = []struct{ name, command, want string }{
	{"channels", "node channels.js", "true|true|true"},
	{"Lighthouse", "lighthouse http://localhost:3000/ --quiet --output json --output-path report.json && node " +
		"lighthouse.js", "true undefined []"},
	{"TestCafe", "testcafe chrome cafe.js --hostname localhost", "typed"},
	{"Selenium", "node selenium.js", "typed"},
	{"Playwright MCP", "node mcp.js playwright-mcp", "form true|1 tab"},
	{"chrome-devtools-mcp", "node mcp.js chrome-devtools-mcp", "form true|1 tab"},
	{"Vitest", "vitest run", "typed"},
	{"jest-puppeteer", "jest --preset jest-puppeteer jest.spec.js", "typed"},
	{"WebdriverIO", "wdio run wdio.conf.js", "typed"},
	{"Karma", "karma start", "true"},
	{"pytest-playwright", "pytest -qs test_form.py", "typed|1|2"},
	{"CodeceptJS", "codeceptjs run --config codecept", "40 alone"},
	{"Nightwatch", "nightwatch --headless", "typed"},
	{"Next.js as a webServer", "SERVER='next dev --webpack -p 3001' playwright test --config served", "served"},
	{"Vite as a webServer", "SERVER='vite --port 3001' playwright test --config served", "served"},
	{"Mermaid", `echo 'graph TD; A-->Bee' | mmdc -i - -o out.svg && echo result $(grep -c Bee out.svg)`, "1"},
}

var resultLine = regexp.MustCompile(`\bresult ([^'\n\x1b]*)`)

func TestTools(t *testing.T) {
	b := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t)
	for _, tool := range tools {
		t.Run(tool.name, func(t *testing.T) {
			h.Equal(t, "the local result", results(t,
				onWorker(t, installLocally, h.Command{Path: "node", Args: []string{"site.js", tool.command}})), tool.want)
			granted := b.Metric(t, "leases_granted_total")
			h.Equal(t, "the leased result",
				results(t, onWorker(t, hideBrowsers, b.CtlCommand("run", "--", "node", "site.js", tool.command))), tool.want)
			if b.Metric(t, "leases_granted_total") == granted {
				t.Error("it took no lease")
			}
			b.AwaitLeases(t, 0)
		})
	}
}

// onWorker runs a command in a copy of testdata, on a host of its own.
func onWorker(t *testing.T, setUp string, c h.Command) h.Command {
	t.Helper()
	installed := h.Path(t, ".tools", "clients")
	c.Dir = filepath.Join(h.TempDir(t), "project")
	h.Check(t, os.CopyFS(c.Dir, os.DirFS("testdata")))
	h.Check(t, os.Symlink(installed+"/node_modules", c.Dir+"/node_modules"))
	c.Env = append([]string{
		"HOME=" + h.TempDir(t), "NO_COLOR=1", "CI=1", "SE_OFFLINE=true", "SE_AVOID_STATS=true",
		"PATH=" + installed + "/node_modules/.bin:" + installed + "/conda/bin:/opt/bin:" + os.Getenv("PATH"),
	}, c.Env...)
	c.Path, c.Args = "sh",
		append([]string{"-ec", setUp + "\nexec xvfb-run --auto-servernum \"$0\" \"$@\"", c.Path}, c.Args...)
	return c.Isolated("/opt")
}

// installLocally puts Debian's browsers where the tools look for their own. They run as root.
const installLocally = `
mkdir -p /opt/bin /opt/google/chrome /opt/microsoft/msedge \
  /opt/pw/each/chrome-linux64 /opt/pw/each/chrome-headless-shell-linux64
printf '#!/bin/sh\nexec /usr/lib/chromium/chromium --no-sandbox --disable-background-networking "$@"\n' \
  >/opt/google/chrome/chrome
chmod +x /opt/google/chrome/chrome
for path in bin/google-chrome microsoft/msedge/msedge pw/each/chrome-linux64/chrome; do
  ln -s /opt/google/chrome/chrome /opt/$path
done
ln -s /usr/bin/chromium-headless-shell /opt/pw/each/chrome-headless-shell-linux64/chrome-headless-shell
for revision in $(seq 1200 1299); do
  ln -s each /opt/pw/chromium-$revision
  ln -s each /opt/pw/chromium_headless_shell-$revision
done
export PLAYWRIGHT_BROWSERS_PATH=/opt/pw PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS=1
for name in CHROME_BIN CHROME_PATH SE_CHROME_PATH PUPPETEER_EXECUTABLE_PATH; do
  export $name=/opt/google/chrome/chrome
done`

const hideBrowsers = `for file in /usr/bin/chromium* /usr/lib/chromium/chromium*; do mount --bind /dev/null $file; done`

func TestAgentsInTheOwnersBrowser(t *testing.T) {
	site := h.NewSite(t, h.Routes{"/form": h.HTML("<title>form</title>")})
	for name, start := range map[string]func(*testing.T) h.Upstream{
		"attached": func(t *testing.T) h.Upstream {
			chrome := testbrowser.StartChrome(t, testbrowser.Options{Binary: testbrowser.Chromium(t)})
			return h.Upstream{Flags: []string{"--attach", chrome.URL, "--allow-borrow"}, OwnerURL: chrome.URL}
		},
		"extension": func(t *testing.T) h.Upstream { return h.LoadExtension(t, true).Upstream },
	} {
		t.Run(name, func(t *testing.T) {
			upstream := start(t)
			b, owner := upstream.Start(t, h.BrokerOptions{Listen: h.UnixSocket(t)}), h.Dial(t, upstream.OwnerURL)
			owner.Open(site.URL + "/private").Eval(`document.cookie = "login=owner"`)
			tabs := owner.PageURLs()
			for _, server := range []string{"playwright-mcp", "chrome-devtools-mcp"} {
				c := b.CtlCommand("run", "--borrow", "--", "node", "mcp.js", server)
				c.Env = append(c.Env, "SITE="+site.URL+"/form")
				h.Equal(t, server, results(t, onWorker(t, hideBrowsers, c)), "form true|1 tab")
				h.UntilEqual(t, "the owner's tabs", owner.PageURLs, tabs)
			}
		})
	}
}

func TestWindowsForPeopleOpenOnTheWorker(t *testing.T) {
	b := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t)
	const suite = "playwright test --config people"
	for command, title := range map[string]string{
		suite + " --ui": "Playwright Test", suite + " --debug": "Playwright Inspector",
		"env PWDEBUG=1 " + suite: "Playwright Inspector",
	} {
		t.Run(command, func(t *testing.T) {
			c := b.CtlCommand("run", "--", "node", "site.js", "sh people/window.sh '"+title+"' "+command)
			h.Equal(t, "the window", results(t, onWorker(t, installLocally, c)), title)
			without := onWorker(t, hideBrowsers, b.CtlCommand("run", "--", "node", "site.js", command)).Start(t)
			without.AwaitStderr("a person must see")
			without.KillGroup()
		})
	}
}

func results(t *testing.T, c h.Command) string {
	t.Helper()
	var found []string
	for _, match := range resultLine.FindAllStringSubmatch(c.Start(t).Succeeds(), -1) {
		found = append(found, match[1])
	}
	return strings.Join(found, "|")
}
