// Package driver_test drives sessions of WebDriver and of Playwright's connect().
package driver_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

var browsers = []string{"chrome", "firefox"}

var optionsOf = map[string]string{"chrome": "goog:chromeOptions", "firefox": "moz:firefoxOptions"}

func newSite(t *testing.T) h.Site {
	return h.NewSite(t, h.Routes{"/report": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename=report.txt")
		fmt.Fprint(w, "the report")
	})})
}

// hostsSecret is a file of the broker's host, and a program there that leaves a trace.
func hostsSecret(t *testing.T) (dir string) {
	dir = h.TempDir(t)
	h.Check(t, os.WriteFile(dir+"/secret.txt", []byte("dummy-secret"), 0o644))
	h.Check(t, os.WriteFile(dir+"/program", []byte("#!/bin/sh\ntouch "+dir+"/ran"), 0o755))
	t.Cleanup(func() {
		h.Equal(t, "the host's folder", h.Entries(dir), []string{dir + "/program", dir + "/secret.txt"})
	})
	return dir
}

// onBareWorker runs a command on a host that has no browser and no driver.
func onBareWorker(t *testing.T, c h.Command) *h.Process {
	t.Helper()
	const hide = `for name in chromium chromium-headless-shell chromedriver firefox firefox-esr geckodriver; do
		while path=$(command -v $name) && [ -s "$path" ]; do mount --bind /dev/null "$path"; hash -r; done
	done; exec "$0" "$@"`
	c.Env = append(c.Env, "SE_OFFLINE=true", "SE_AVOID_STATS=true", "SE_CACHE_PATH="+h.TempDir(t))
	c.Path, c.Args = "sh", append([]string{"-c", hide, c.Path}, c.Args...)
	return c.Isolated().Start(t)
}

func awaitNoDriver(t *testing.T, b *h.Broker) {
	t.Helper()
	b.AwaitLeases(t, 0)
	h.UntilEqual(t, "the drivers' processes",
		func() int { return b.Descendants().With("driver") + b.Descendants().With("firefox") }, 0)
}
