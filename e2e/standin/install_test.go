package standin_test

import (
	"archive/zip"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// TestPlaywrightsOtherBrowsers installs and launches inside two runs, one in the other.
func TestPlaywrightsOtherBrowsers(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t)
	type manifest struct {
		Browsers []struct{ Name, Revision string }
	}
	content, err := os.ReadFile(h.Path(t, "node_modules", "playwright-core", "browsers.json"))
	h.Check(t, err)
	browsers, folders := h.TempDir(t), map[string]string{}
	for _, browser := range decode[manifest](t, string(content)).Browsers {
		folders[browser.Name] = filepath.Join(browsers, browser.Name+"-"+browser.Revision)
	}
	writeFile(t, folders["firefox"]+"/firefox/firefox", "#!/bin/sh\necho the worker has its own Firefox >&2; exit 1\n")
	writeFile(t, folders["firefox"]+"/DEPENDENCIES_VALIDATED", "")
	writeFile(t, folders["chromium"]+"/kept", "")

	mirror := h.NewSite(t, h.Routes{"/builds/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.Contains(t, "the download", r.URL.Path, "ffmpeg")
		archive := zip.NewWriter(w)
		_, _ = archive.Create("ffmpeg-linux")
		_ = archive.Close()
	})})
	const commands = `node "$0" install chromium && node -e '
		const { chromium, firefox } = require("playwright-core");
		firefox.launch().catch(error => console.log(error.message));
		chromium.launch().then(browser => browser.close()).then(() => console.log("Chromium was launched"));'`
	c := run(t, b, h.Binary(t, "brokerctl"), "run", "sh", "-c", commands,
		h.Path(t, "node_modules", "playwright-core", "cli.js"))
	c.Env = append(c.Env, "PLAYWRIGHT_BROWSERS_PATH="+browsers, "PLAYWRIGHT_DOWNLOAD_HOST="+mirror.URL)
	p := c.Start(t)
	h.Contains(t, "stdout", p.Succeeds(), "the worker has its own Firefox", "Chromium was launched")
	h.Equal(t, "the worker's browsers", h.Entries(browsers),
		[]string{folders["chromium"], folders["ffmpeg"], folders["firefox"]})
	h.Equal(t, "its Chromium", h.Entries(folders["chromium"]), []string{folders["chromium"] + "/kept"})
}
