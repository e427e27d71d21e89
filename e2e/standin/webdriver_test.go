package standin_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// webDriver is a session of a chromedriver that runs under brokerctl.
type webDriver struct {
	t         *testing.T
	base      string
	bidiURL   string
	downloads string
}

func startWebDriver(t *testing.T, b *h.Broker, bidi bool) *webDriver {
	c := run(t, b, "sh", "-c", `echo "$CHROME_BIN"; exec chromedriver --port=`+fmt.Sprint(h.FreePort(t)))
	c.Env = append(c.Env, "TMPDIR="+h.TempDir(t))
	driver := c.Start(t)
	port := strings.TrimSuffix(strings.Fields(driver.AwaitStdout(`successfully on port \d+\b\.`))[3], ".")
	d := &webDriver{t: t, base: "http://127.0.0.1:" + port + "/session", downloads: t.TempDir()}

	standIn, _, _ := strings.Cut(driver.Stdout(), "\n")
	options := h.P{
		"binary": standIn, "args": []string{"headless=new", "no-sandbox", "window-size=1000,700"},
		"prefs": h.P{"download.default_directory": d.downloads, "intl.accept_languages": "de"},
	}
	wanted := h.P{"goog:chromeOptions": options, "webSocketUrl": bidi}
	session := d.call(http.MethodPost, "", h.P{"capabilities": h.P{"alwaysMatch": wanted}})
	d.base += "/" + session.Get("sessionId").Str()
	d.bidiURL = session.Get("capabilities.webSocketUrl").Str()
	return d
}

func (d *webDriver) call(method, path string, body h.P) h.JSON {
	t := d.t
	t.Helper()
	content, err := json.Marshal(body)
	h.Check(t, err)
	request, err := http.NewRequestWithContext(h.Context(t), method, d.base+path, bytes.NewReader(content))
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

func (d *webDriver) find(selector string) string {
	element := d.call(http.MethodPost, "/element", h.P{"using": "css selector", "value": selector})
	return "/element/" + element.Get("element-6066-11e4-a52e-4f735466cecf").Str()
}

// checkDownload has the page save a file under a name that is taken in the folder of the session's preferences.
func (d *webDriver) checkDownload() {
	h.Check(d.t, os.WriteFile(filepath.Join(d.downloads, "report.txt"), []byte("old"), 0o600))
	d.call(http.MethodPost, "/execute/sync", h.P{"args": []string{},
		"script": `document.body.innerHTML = '<a download="report.txt" href="data:,new">save</a>'`})
	d.call(http.MethodPost, d.find("a")+"/click", h.P{})
	h.UntilEqual(d.t, "the files", func() []string {
		old, _ := os.ReadFile(filepath.Join(d.downloads, "report.txt"))
		saved, _ := os.ReadFile(filepath.Join(d.downloads, "report (1).txt"))
		return []string{string(old), string(saved)}
	}, []string{"old", "new"})
}

func useChromedriver(t *testing.T, b *h.Broker, site string) {
	d := startWebDriver(t, b, false)
	d.call(http.MethodPost, "/url", h.P{"url": site})
	d.call(http.MethodPost, d.find("#text")+"/value", h.P{"text": "typed"})
	d.call(http.MethodPost, d.find("button")+"/click", h.P{})
	h.Equal(t, "title", d.call(http.MethodGet, "/title", h.P{}).Str(), "typed")
	const control, release = "\ue009", "\ue000"
	d.call(http.MethodPost, d.find("#text")+"/value", h.P{"text": control + "acvv" + release})
	h.Equal(t, "the field after a copy and two pastes",
		d.call(http.MethodGet, d.find("#text")+"/property/value", h.P{}).Str(), "typedtyped")
	h.Equal(t, "window's width", d.call(http.MethodGet, "/window/rect", h.P{}).Get("width").Int(), 1000)
	h.Equal(t, "the language of the preferences",
		d.call(http.MethodPost, "/execute/sync", h.P{"args": []string{}, "script": "return navigator.language"}).Str(), "de")
	d.checkDownload()
	d.call(http.MethodPost, "/window/new", h.P{"type": "tab"})
	h.Equal(t, "windows", len(d.call(http.MethodGet, "/window/handles", h.P{}).Arr()), 2)
	d.call(http.MethodDelete, "", h.P{})
}

func useBiDi(t *testing.T, b *h.Broker, site string) {
	d := startWebDriver(t, b, true)
	bidi := h.Dial(t, d.bidiURL) // its messages have the shape of CDP's
	bidi.Call("session.subscribe", h.P{"events": []string{"log.entryAdded"}})
	page := d.call(http.MethodGet, "/window", h.P{}).Str()
	bidi.Call("browsingContext.navigate", h.P{"context": page, "url": site, "wait": "complete"})
	evaluate := func(script string) h.JSON {
		return bidi.Call("script.evaluate",
			h.P{"expression": script, "target": h.P{"context": page}, "awaitPromise": true}).Get("result")
	}
	h.Equal(t, "title", evaluate(`console.log("heard"), document.title`).Get("value").Str(), "form")
	bidi.AwaitEvent("log.entryAdded", "heard")
	d.checkDownload()

	folder := t.TempDir()
	bidi.Call("browser.setDownloadBehavior", h.P{"downloadBehavior": h.P{"type": "allowed", "destinationFolder": folder}})
	d.call(http.MethodPost, d.find("a")+"/click", h.P{})
	file := filepath.Join(folder, "report.txt")
	h.Eventually(t, "the download", func() error { _, err := os.Stat(file); return err })

	input := evaluate(`document.body.innerHTML = '<input type="file" id="chosen">', chosen`)
	bidi.Call("input.setFiles",
		h.P{"context": page, "element": h.P{"sharedId": input.Get("sharedId").Str()}, "files": []string{file}})
	h.Equal(t, "the upload", evaluate("chosen.files[0].text()").Get("value").Str(), "new")
	d.call(http.MethodDelete, "", h.P{})
}
