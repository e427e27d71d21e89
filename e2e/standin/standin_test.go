// Package standin_test launches browsers under `brokerctl run`, with real clients and by hand.
package standin_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) {
	if worker := goWorkers[os.Getenv(workerVariable)]; worker != nil {
		worker(os.Args[1])
		return
	}
	h.Main(m)
}

// run is `brokerctl run` on a worker where Playwright has no browser.
func run(t *testing.T, b *h.Broker, command ...string) h.Command {
	t.Helper()
	c := b.CtlCommand(append([]string{"run"}, command...)...)
	c.Env = append(c.Env, "PLAYWRIGHT_BROWSERS_PATH="+h.TempDir(t), "BROKERCTL="+h.Binary(t, "brokerctl"))
	return c
}

func script(t *testing.T, name string) string { return h.Path(t, "e2e", "standin", "testdata", name) }

// runNode runs a script that checks for itself.
func runNode(t *testing.T, b *h.Broker, name string, args ...string) *h.Process {
	t.Helper()
	p := run(t, b, append([]string{"node", script(t, name)}, args...)...).Start(t)
	p.Succeeds()
	return p
}

// host is a `brokerctl run` whose command only waits, so that a test can be the client.
type host struct {
	*h.Process
	chrome string
}

func startHost(t *testing.T, b *h.Broker, options ...string) host {
	t.Helper()
	p := run(t, b, append(options, "sh", "-c", `command -v headless_shell; exec sleep 600`)...).Start(t)
	return host{p, strings.TrimSpace(p.AwaitStdout(`.+\n`))}
}

// full is the host with its stand-in for full Chrome.
func (o host) full() host { return host{o.Process, filepath.Join(o.chrome, "..", "chrome")} }

func (o host) launch(t *testing.T, args ...string) *h.Process {
	t.Helper()
	return h.Command{Path: o.chrome, Args: args}.Start(t)
}

// connect launches a browser with a port, and connects to it.
func (o host) connect(t *testing.T, args ...string) (*h.Process, *h.CDP) {
	t.Helper()
	p := o.launch(t, append(args, "--headless", "--remote-debugging-port=0")...)
	return p, h.Dial(t, awaitURL(p))
}

func awaitURL(p *h.Process) string {
	return strings.TrimSpace(strings.TrimPrefix(p.AwaitStderr(`DevTools listening on \S+\n`), "DevTools listening on"))
}

func firstPage(c *h.CDP) h.Page { return c.Attach(c.Pages()[0].ID) }

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	h.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	h.Check(t, os.WriteFile(path, []byte(content), 0o700))
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	h.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}
