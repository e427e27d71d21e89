package driver_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestSelenium(t *testing.T) {
	t.Parallel()
	b, site := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t), newSite(t)
	for _, browser := range browsers {
		t.Run("what Grid has, with "+browser, func(t *testing.T) {
			h.Node(t, "testdata/grid.js", b.URL("/wd/hub"), browser, site.URL).Succeeds()
			awaitNoDriver(t, b)
		})
		t.Run("a plain driver under run, with "+browser, func(t *testing.T) {
			onBareWorker(t, b.CtlCommand("run", "--strict", "--", "node", "testdata/plain.js", browser, h.TempDir(t))).Succeeds()
			awaitNoDriver(t, b)
		})
	}
	t.Run("Chrome's options take their rung", func(t *testing.T) {
		for rung, options := range map[int32]h.P{
			2: {"mobileEmulation": h.P{"deviceMetrics": h.P{"width": 360, "height": 640}},
				"prefs": h.P{"download.default_directory": "/x"}},
			3: {"prefs": h.P{"intl.accept_languages": "fr-CH"}},
		} {
			session := b.Hub(t, "").Open(h.P{"goog:chromeOptions": options, "se:name": "pays"})
			seen := session.Call("POST", "/execute/sync",
				h.P{"script": "return `${screen.width} ${navigator.languages}`", "args": []any{}})
			h.Contains(t, "what the page sees", seen.(string), map[int32]string{2: "360 ", 3: "fr-CH"}[rung])
			h.Equal(t, "the rung", b.Listed(t, session.ID()).GetRung(), rung)
			h.Equal(t, "the name", b.Listed(t, session.ID()).GetOptions().GetLabels()["test"], "pays")
			session.Quit()
		}
	})
	t.Run("the viewport is as high as under a bare chromedriver", func(t *testing.T) {
		port := h.FreePort(t)
		bare := b.Hub(t, "")
		bare.URL = "http://" + h.Loopback(port)
		h.Command{Path: "chromedriver", Args: []string{fmt.Sprint("--port=", port)}}.Start(t).AwaitStdout("successfully")
		for _, options := range []h.P{
			{}, {"excludeSwitches": []string{"enable-automation"}}, {"prefs": h.P{"intl.accept_languages": "fr-CH"}},
		} {
			options["args"] = []string{"--headless", "--no-sandbox", "--window-size=900,700"}
			look := func(driver h.WebDriver) string {
				session := driver.Open(h.P{"goog:chromeOptions": options})
				defer session.Quit()
				height := session.Call("POST", "/execute/sync", h.P{"script": "return innerHeight", "args": []any{}})
				return fmt.Sprint(height, " in ", len(session.Call("GET", "/window/handles", nil).([]any)), " windows")
			}
			h.Equal(t, fmt.Sprint("the height with ", options), look(b.Hub(t, "")), look(bare))
		}
	})
	t.Run("a worker's own chromedriver finds the stand-in", func(t *testing.T) {
		port := h.FreePort(t)
		b.Ctl(t, "run", "--", "chromedriver", fmt.Sprint("--port=", port)).AwaitStdout("started successfully")
		own := b.Hub(t, "")
		own.URL = "http://" + h.Loopback(port)
		session := own.Open(h.P{})
		b.AwaitLeases(t, 1)
		h.Equal(t, "the broker's driver", b.Leases(t)[0].GetOptions().GetDriver(), nil)
		session.Quit()
	})
}

func TestASessionIsALease(t *testing.T) {
	t.Parallel()
	tokens := h.NewTokensFile(t, "")
	token, operator, stranger := tokens.Add(t, "web"), tokens.Add(t, "web", "--role", "operator", "--name", "ann"),
		tokens.Add(t, "shop")
	b := h.StartBroker(t, "--tokens-file", string(tokens), "--max-leases", "1", "--webdriver-idle-time",
		"1h").As(t, operator)
	hub, chrome := b.Hub(t, token), h.P{"browserName": "chrome"}

	for why, capabilities := range map[string]h.P{
		"no driver for the browser": {"browserName": "safari"},
		"has no Chrome 99":          {"browserName": "chrome", "browserVersion": "99"},
		`not on "windows"`:          {"platformName": "windows"},
		"broker:options":            {"broker:options": h.P{"colour": "red"}},
	} {
		_, err := hub.TryOpen(h.Context(t), capabilities)
		h.Refused(t, why, err, why)
	}
	_, err := b.Hub(t, "").TryOpen(h.Context(t), chrome)
	h.Refused(t, "a session without a token", err, "session not created", "needs a token")
	h.Contains(t, "a body past the limit", announceHugeBody(t, b, token), "invalid argument", "128 MiB")

	value := hub.Call("POST", "/session", h.P{"capabilities": h.P{"firstMatch": []h.P{{"browserName": "safari"}, chrome}}})
	session := hub
	session.URL += fmt.Sprint("/session/", value.(map[string]any)["sessionId"])
	_, err = b.Hub(t, stranger).Try(h.Context(t), "GET", "/session/"+session.ID()+"/title", nil)
	h.Refused(t, "another tenant's command", err, "invalid session id")

	waiting, hangUp := context.WithCancel(t.Context())
	go hub.TryOpen(waiting, chrome) //nolint:errcheck // it is cancelled
	h.UntilEqual(t, "the queue", func() int32 { return b.Status(t).GetQueued() }, 1)
	hangUp()
	h.UntilEqual(t, "the queue", func() int32 { return b.Status(t).GetQueued() }, 0)

	b.Ctl(t, "revoke", session.ID()).Succeeds()
	_, err = session.Try(h.Context(t), "GET", "/title", nil)
	h.Refused(t, "a later command", err, "invalid session id", "revoked")

	last := hub.Open(chrome)
	h.Equal(t, "the windows that are left", last.Call("DELETE", "/window", nil), any([]any{}))
	awaitNoDriver(t, b)
	h.Contains(t, "the status", b.Ctl(t, "status").Succeeds(), "chromedriver 1", "geckodriver 0.", "confinement is on")
}

func announceHugeBody(t *testing.T, b *h.Broker, token string) string {
	conn, err := net.Dial("tcp", b.HTTPAddr)
	h.Check(t, err)
	defer conn.Close()
	fmt.Fprintf(conn,
		"POST /session HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", token, 1<<30)
	answer := make([]byte, 4096)
	n, _ := conn.Read(answer)
	return string(answer[:n])
}

func TestAnIdleFirefoxLeavesItsLastScreenshot(t *testing.T) {
	t.Parallel()
	b, site := h.StartBroker(t, "--webdriver-idle-time", "3s"), newSite(t)
	session := b.Hub(t, "").Open(h.P{"browserName": "firefox", "broker:options": h.P{"evidence": "on-failure"}})
	session.Call("POST", "/url", h.P{"url": site.URL})
	_, thumbnail := h.Get(b.URL("/ui/api/leases/" + session.ID() + "/thumbnail"))
	h.Contains(t, "its picture on the web page", thumbnail, `"title":"form"`, `"jpeg":"/9j/`)

	awaitNoDriver(t, b)
	_, err := session.Try(h.Context(t), "GET", "/title", nil)
	h.Refused(t, "a later command", err, "invalid session id", "idle for 3s")
	_, evidence := h.Get(b.URL("/ui/api/evidence/" + session.ID()))
	h.Contains(t, "its evidence", evidence, "page-1.jpg", site.URL)
}

func TestAClientGetsNothingOfTheHost(t *testing.T) {
	t.Parallel()
	b, site, dir := h.StartBroker(t), newSite(t), hostsSecret(t)
	hub := b.Hub(t, "")
	for browser, options := range map[string]h.P{
		"chrome": {
			"binary": dir + "/program", "logPath": dir + "/log", "minidumpPath": dir,
			"args":  []string{"user-data-dir=" + dir, "--remote-debugging-port=9222"},
			"prefs": h.P{"download.default_directory": dir},
		},
		"firefox": {
			"binary": dir + "/program", "args": []string{"-profile", dir, "--remote-allow-system-access"},
			"env":   h.P{"MOZ_LOG_FILE": dir + "/log"},
			"prefs": h.P{"network.proxy.type": 0, "browser.download.dir": dir},
		},
	} {
		t.Run(browser, func(t *testing.T) {
			session := hub.Open(h.P{"browserName": browser, optionsOf[browser]: options, "timeouts": h.P{"pageLoad": 20000}})
			defer session.Quit()
			try := func(method, path string, parameters any) string {
				value, err := session.Try(h.Context(t), method, path, parameters)
				return fmt.Sprint(value, err)
			}
			for address, sign := range map[string]string{
				"file://" + dir + "/secret.txt": "dummy-secret", "file:///etc/passwd": "root:", b.URL("/metrics"): "browserbroker_",
			} {
				h.Omits(t, address, try("POST", "/url", h.P{"url": address})+try("GET", "/source", nil), sign)
			}
			for path, sign := range map[string]string{dir + "/secret.txt": "dummy-secret", "/etc/passwd": "root:"} {
				session.Call("POST", "/url", h.P{"url": site.URL})
				for _, id := range session.Call("POST", "/element",
					h.P{"using": "css selector", "value": "#file"}).(map[string]any) {
					try("POST", fmt.Sprint("/element/", id, "/value"), h.P{"text": path})
				}
				h.Omits(t, path, try("POST", "/execute/sync", h.P{"script": "return file.files[0].text()", "args": []any{}}), sign)
			}
			try("POST", "/goog/cdp/execute",
				h.P{"cmd": "Browser.setDownloadBehavior", "params": h.P{"behavior": "allow", "downloadPath": dir}})
			try("POST", "/execute/sync", h.P{"script": "location = '/report'", "args": []any{}})
			h.Until(t, "the download, in the session's own folder", func() bool {
				temp := b.Options.TempDir
				if len(temp) > 24 {
					temp = "/tmp"
				}
				found, _ := filepath.Glob(temp + "/broker-scratch-*/disk/downloads/report.txt")
				return len(found) > 0
			})
			h.Contains(t, "a command outside the session", try("GET", "/%2e%2e/%2e%2e/sessions", nil), "unknown command")
		})
	}
	for why, options := range map[string]h.P{
		"debuggerAddress":          {"debuggerAddress": b.HTTPAddr},
		"--renderer-cmd-prefix":    {"args": []string{"--renderer-cmd-prefix=" + dir + "/program"}},
		"nor run commands such as": {"args": []string{"--screenshot=" + dir + "/shot.png"}},
		"closed to it":             {"args": []string{"--load-extension=" + dir}},
	} {
		_, err := hub.TryOpen(h.Context(t), h.P{"goog:chromeOptions": options})
		h.Refused(t, why, err, "session not created", why)
	}
	awaitNoDriver(t, b)
}

func TestAKilledDriverOrBrokerLeavesNothing(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t)
	session := b.Hub(t, "").Open(h.P{})
	b.Descendants().Having("--disable-build-check").Kill()
	_, err := session.Try(h.Context(t), "GET", "/title", nil)
	h.Refused(t, "a command to a dead driver", err, "chromedriver, exited")
	awaitNoDriver(t, b)

	b.Hub(t, "").Open(h.P{"browserName": "firefox"})
	children := b.Descendants()
	folder, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", children.Having("--marionette-port").PIDs()[0]))
	h.Check(t, err)
	b.Kill()
	children.AwaitGone(t)
	h.UntilEqual(t, "the driver's folders", func() []string { return h.Entries(filepath.Dir(folder)) }, []string{})
}

func TestAFleetServesSessionsBehindOneAddress(t *testing.T) {
	t.Parallel()
	addresses := []string{h.Loopback(h.FreePort(t)), h.Loopback(h.FreePort(t))}
	start := func(i int, name string) *h.Broker {
		return h.BrokerOptions{Listen: addresses[i],
			Flags: []string{"--replica-name", name, "--peer", addresses[1-i], "--max-leases", "1"}}.Start(t)
	}
	ann, ben := start(0, "ann"), start(1, "ben")
	ann.Lease(t, nil)
	session := ann.Hub(t, "").Open(h.P{})
	h.Contains(t, "the session's id", session.ID(), "ben")
	session.Call("POST", "/url", h.P{"url": "data:text/html,<title>forwarded</title>"})
	h.Equal(t, "the title", session.Call("GET", "/title", nil), "forwarded")

	drain := ben.Ctl(t, "drain", "--replica", "ben")
	h.Until(t, "the drain", func() bool { return !ben.Ready() })
	h.Equal(t, "a draining replica's status", ben.Hub(t, "").Call("GET", "/status", nil).(map[string]any)["ready"], false)
	drain.Wait()
}

func TestAMissingDriverIsNamed(t *testing.T) {
	t.Parallel()
	b := h.BrokerOptions{Env: []string{"PATH=/usr/bin:/bin"}}.Start(t)
	if _, err := os.Stat("/usr/bin/geckodriver"); err == nil {
		t.Skip("the system has geckodriver")
	}
	_, err := b.Hub(t, "").TryOpen(h.Context(t), h.P{"browserName": "firefox"})
	h.Refused(t, "Firefox", err, "session not created", "has no geckodriver", "install")
	h.Contains(t, "the doctor's report", b.Ctl(t, "doctor").Succeeds(), "warn  driver    geckodriver cannot be used")
}
