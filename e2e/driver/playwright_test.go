package driver_test

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// newRegistry serves the project's own copies of playwright-core, as npm's registry does. That of 1.50 has been
// tampered with.
func newRegistry(t *testing.T) (variables []string) {
	dir, versions := h.TempDir(t), h.P{}
	site := h.NewSite(t, h.Routes{
		"/files/": http.StripPrefix("/files", http.FileServer(http.Dir(dir))),
		"/playwright-core": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(h.P{"name": "playwright-core", "versions": versions})
		}),
	})
	for version, name := range map[string]string{"1.66.1": "playwright-core", "1.62.1": "playwright-core-firefox",
		"1.52.0": "playwright-core-old"} {
		archive := dir + "/" + version + ".tgz"
		h.Command{Path: "tar",
			Args: []string{"-c", "-I", "gzip -1", "-f", archive, "-C", h.Path(t, "node_modules"), name}}.Start(t).Succeeds()
		content, err := os.ReadFile(archive)
		h.Check(t, err)
		for listed, data := range map[string][]byte{version: content, "1.50.0": nil} {
			digest := sha512.Sum512(data)
			versions[listed] = h.P{"name": "playwright-core", "version": listed, "dist": h.P{
				"tarball":   site.URL + "/files/" + version + ".tgz",
				"integrity": "sha512-" + base64.StdEncoding.EncodeToString(digest[:]),
			}}
		}
	}
	return []string{"npm_config_registry=" + site.URL, "npm_config_cache=" + h.TempDir(t), "npm_config_fetch_retries=0"}
}

func TestPlaywright(t *testing.T) {
	t.Parallel()
	registry, dir := newRegistry(t), hostsSecret(t)
	b, site := h.BrokerOptions{Listen: h.UnixSocket(t), Env: registry,
		Flags: []string{"--browser-idle-time", "3s"}}.Start(t), newSite(t)
	address := "ws://" + b.HTTPAddr + "/playwright"

	for _, client := range []string{"playwright-core", "playwright-core-old"} {
		t.Run(client, func(t *testing.T) {
			h.Node(t, "testdata/connect.js", client, address, site.URL, dir, b.URL("/metrics")).Succeeds()
		})
	}
	if b.Metric(t, `contexts_closed_total{outcome="recycled"}`) == 0 {
		t.Error("no context was recycled")
	}
	t.Run("two workers share a server, and not their localhost", func(t *testing.T) {
		var workers []*h.Process
		for _, name := range []string{"ann", "ben"} {
			worker := onBareWorker(t, b.CtlCommand("run", "--", "node", "testdata/localhost.js", name))
			worker.AwaitStdout("connected")
			workers = append(workers, worker)
		}
		h.Equal(t, "the servers", len(b.Descendants().Having("broker-jail").Having("playwright-1.66")), 1)
		for _, worker := range workers {
			worker.Descendants().Signal(syscall.SIGUSR2)
		}
		for _, worker := range workers {
			worker.Succeeds()
		}
	})
	t.Run("stock Firefox", func(t *testing.T) {
		onBareWorker(t, b.CtlCommand("run", "--", "node", "testdata/firefox.js")).Succeeds()
	})
	t.Run("run --connect", func(t *testing.T) {
		out := h.TempDir(t)
		run := onBareWorker(t, b.CtlCommand("run", "--connect", "--evidence-dir", out, "--",
			"node", h.Path(t, "node_modules/@playwright/test/cli.js"), "test", "-c", "testdata/suite", "--output", h.TempDir(t)))
		run.Fails("1 failed, 2 passed", "failed: pays", "502 Bad Gateway")
		log, err := os.ReadFile(out + "/shop-pays-attempt-1/console.log")
		h.Check(t, err)
		h.Equal(t, "the tests in its log", regexp.MustCompile(`inside \w+`).FindAllString(string(log), -1),
			[]string{"inside pays"})
	})
	t.Run("versions that cannot be had", func(t *testing.T) {
		for version, why := range map[string]string{"1.44.0": "from 1.45 on", "1.50.0": "EINTEGRITY",
			"1.99.0": "broker drivers install 1.99"} {
			h.Contains(t, version, handshake(address, version), why)
		}
	})
	b.AwaitLeases(t, 0)
	h.UntilEqual(t, "idle servers", func() int { return b.Descendants().With("run-server") }, 0)

	t.Run("installed ahead", func(t *testing.T) {
		state := h.TempDir(t)
		h.Command{Path: h.Binary(t, "broker"), Args: []string{"drivers", "install", "--state-dir", state, "1.52.0"},
			Env: registry}.Start(t).Succeeds()
		offline := h.BrokerOptions{StateDir: state, Flags: []string{"--no-driver-downloads"}}.Start(t)
		h.Contains(t, "a version that is missing", handshake("ws://"+offline.HTTPAddr+"/playwright", "1.66.1"),
			"downloads nothing")
		h.Equal(t, "one that is there", handshake("ws://"+offline.HTTPAddr+"/playwright", "1.52.3"), "")
	})
}

// handshake returns the refusal, if any.
func handshake(address, version string) string {
	_, refusal := h.Get(strings.Replace(address, "ws", "http", 1), "User-Agent", "Playwright/"+version,
		"Connection", "Upgrade",
		"Upgrade", "websocket", "Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Version", "13")
	return refusal
}
