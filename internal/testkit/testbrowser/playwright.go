package testbrowser

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

// PlaywrightOptions configure StartPlaywrightServer.
type PlaywrightOptions struct {
	Old       bool   // the oldest version that is tested, in place of the newest
	RunServer bool   // `playwright run-server`, which launches a browser for each client, in place of launchServer
	Binary    string // the headless shell by default
	Port      int    // a free one by default
	Path      string // of the URL; by default random for launchServer, and / for run-server
}

const launchServer = `
const [library, executablePath, port, wsPath] = process.argv.slice(1);
require(library).chromium
  .launchServer({ executablePath, host: '127.0.0.1', port: Number(port), wsPath: wsPath || undefined })
  .then(server => console.log('Listening on', server.wsEndpoint()));`

// StartPlaywrightServer starts a Playwright server for Chromium.
func StartPlaywrightServer(t testing.TB, options PlaywrightOptions) *Server {
	t.Helper()
	if options.Binary == "" {
		options.Binary = HeadlessShell(t)
	}
	library := filepath.Join(Root(t), "node_modules", "playwright-core")
	if options.Old {
		library += "-old"
	}
	node, port := find(t, "node"), strconv.Itoa(options.Port)
	if !options.RunServer {
		return serve(t, exec.Command(node, "-e", launchServer, library, options.Binary, port, options.Path))
	}
	cmd := exec.Command(node, filepath.Join(library, "cli.js"), "run-server", "--host", "127.0.0.1", "--port", port)
	if options.Path != "" {
		cmd.Args = append(cmd.Args, "--path", options.Path)
	}
	cmd.Env = append(os.Environ(), "PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS=1",
		"PLAYWRIGHT_BROWSERS_PATH="+browserCache(t, library, options.Binary))
	return serve(t, cmd)
}

// browserCache puts binary where Playwright looks for its own download, since run-server takes no executable.
func browserCache(t testing.TB, library, binary string) string {
	t.Helper()
	cache := tempDir(t)
	for _, browser := range builds.ListedIn(library) {
		if browser.Name != "chromium-headless-shell" {
			continue
		}
		for _, layout := range []string{
			"chrome-linux/headless_shell", "chrome-mac/headless_shell",
			"chrome-headless-shell-linux64/chrome-headless-shell", "chrome-headless-shell-linux-arm64/chrome-headless-shell",
			"chrome-headless-shell-mac-x64/chrome-headless-shell", "chrome-headless-shell-mac-arm64/chrome-headless-shell",
		} {
			link := filepath.Join(cache, "chromium_headless_shell-"+browser.Revision, layout)
			if err := cmp.Or(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(binary, link)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return cache
}
