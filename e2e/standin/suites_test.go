package standin_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// Each case is what a published tool or suite does, in its smallest form.
func TestWhatSuitesDo(t *testing.T) {
	t.Parallel()
	b := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t)
	node := func(t *testing.T, script string, env ...string) string {
		command := b.CtlCommand("run", "--strict", "--", "node", "-e",
			"const { chromium } = require('playwright-core'); (async () => {"+script+"})()")
		command.Env = append(command.Env, env...)
		return strings.TrimSpace(command.Start(t).Succeeds())
	}

	t.Run("AChildWithOnlyPATH", func(t *testing.T) {
		child := "require(" + "'${require.resolve('playwright-core')}'" + ").chromium.launch().then(b => b.close())"
		node(t, "require('child_process').execFileSync('node', ['-e', `"+child+"`], { env: { PATH: process.env.PATH } })")
	})

	t.Run("OnePreloadBeforeTheProjects", func(t *testing.T) {
		options := node(t, `await (await chromium.launch()).close();
			process.env.NODE_OPTIONS = '--require fs ' + process.env.NODE_OPTIONS;
			require('child_process').execSync('node -p process.env.NODE_OPTIONS', { stdio: 'inherit' })`)
		h.Equal(t, "the form of "+options, strings.HasPrefix(options, "--require=") &&
			strings.HasSuffix(options, `" --require fs`), true)
	})

	t.Run("TheWorkersProxy", func(t *testing.T) {
		proxy := h.NewSite(t, h.Routes{"/which": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write([]byte("proxied:" + r.URL.Host))
		})})
		const script = `const browser = await chromium.launch(), page = await browser.newPage();
			for (const host of ['staging.test', process.env.SITE])
			console.log(await (await page.goto('http://' + host + '/which')).text());
			await browser.close()`
		got := node(t, script, "http_proxy="+proxy.URL, "SITE="+strings.TrimPrefix(proxy.URL, "http://"))
		h.Equal(t, "who answered", got, "proxied:staging.test\nproxied:")
	})

	t.Run("ContextsThatAreNeverClosed", func(t *testing.T) {
		run := b.Ctl(t, "run", "--", "node", "-e", `require('playwright-core').chromium.launch().then(async browser => {
			for (let i = 0; i < 200; i++) {
				const context = await browser.newContext();
				if (i % 8 === 0) await (await context.newPage()).close();
			}
			console.log('contexts', browser.contexts().length);
		})`)
		h.Equal(t, "what it has", run.AwaitStdout(`contexts \d+`), "contexts 200")
		// with the warm contexts
		h.Until(t, "few renderers", func() bool { return b.Descendants().With("--type=renderer") < 16 })
	})
}

// Ferrum takes a page for usable as soon as it is discovered.
func TestANewPageIsToldOfInChromesOrder(t *testing.T) {
	t.Parallel()
	b, local := h.StartBroker(t), h.AttachedShell.Prepare(t).OwnerURL
	calls := map[string]h.P{
		"Target.setAutoAttach":      {"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true},
		"Target.setDiscoverTargets": {"discover": true},
	}
	for _, order := range [][]string{{"Target.setAutoAttach", "Target.setDiscoverTargets"},
		{"Target.setDiscoverTargets", "Target.setAutoAttach"}} {
		attachedFirst := func(client *h.CDP) bool {
			defer client.Close()
			for _, method := range order {
				client.Call(method, calls[method])
			}
			before := len(client.Transcript())
			client.Call("Target.createTarget", h.P{"url": "about:blank", "browserContextId": client.NewContext()})
			heard := client.Transcript()[before:]
			h.Contains(t, "the events before the reply", heard, "Target.attachedToTarget", "Target.targetCreated")
			return strings.Index(heard, "Target.attachedToTarget") < strings.Index(heard, "Target.targetCreated")
		}
		h.Equal(t, "whether the session comes first after "+order[0], attachedFirst(b.Connect(t)),
			attachedFirst(h.Dial(t, local)))
	}
}

// Playwright 1.62 resumes a new service worker on its page's session too.
func TestAServiceWorkersScriptIsHeardOf(t *testing.T) {
	t.Parallel()
	site := h.NewSite(t, h.Routes{"/sw.js": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
	})})
	client := h.StartBroker(t).Connect(t)
	page := client.Open(site.URL + "/")
	auto := h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true,
		"filter": []h.P{{"type": "service_worker"}}}
	client.Call("Target.setAutoAttach", auto)
	page.Call("Target.setAutoAttach", auto)
	page.Eval("void navigator.serviceWorker.register('/sw.js')")
	var workers []h.Message
	h.Until(t, "both sessions", func() bool {
		workers = slices.DeleteFunc(client.Events("Target.attachedToTarget"),
			func(m h.Message) bool { return m.Params.Get("targetInfo.type").Str() != "service_worker" })
		return len(workers) >= 2
	})
	for i, method := range []string{"Network.enable", "Runtime.runIfWaitingForDebugger",
		"Runtime.runIfWaitingForDebugger"} {
		session := workers[i/2].Params.Get("sessionId").Str()
		client.SendRaw(func(id int) []byte {
			return fmt.Appendf(nil, `{"id":%d,"method":%q,"sessionId":%q}`, id, method, session)
		})
	}
	client.AwaitEvent("Network.responseReceived", "/sw.js")
}

func TestAPageThatOpensWithAURLIsNeverFoundBlank(t *testing.T) {
	t.Parallel()
	client, site := h.StartBroker(t).Connect(t), h.NewSite(t, nil)
	for range 10 {
		id := client.Call("Target.createTarget", h.P{"url": site.URL + "/"}).Get("targetId").Str()
		h.Equal(t, "its first address", client.Attach(id).Eval("location.href"), site.URL+"/")
	}
}
