package standin_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestProcess(t *testing.T) {
	t.Parallel()
	// A lease that is left to expire would outlast the test's patience.
	b := h.StartBroker(t, "--lease-ttl=5m", "--max-leases=2")
	o := startHost(t, b, "--label=suite=process")
	site := h.NewSite(t, nil).URL
	step := func(name string, f func(t *testing.T)) {
		t.Run(name, f)
		b.AwaitLeases(t, 0)
	}

	step("tells its version without a lease", func(t *testing.T) {
		_, number, _ := strings.Cut(b.Status(t).GetBrowsers()[0].GetVersion().GetProduct(), "/")
		p := run(t, b, "google-chrome", "--version").Start(t)
		h.Equal(t, "version", p.Succeeds(), "Chromium "+number)
		h.Contains(t, "stderr", p.Stderr(), "never asked for a browser")
	})

	step("serves a port as Chrome does, from its own folder and time zone", func(t *testing.T) {
		temp := h.TempDir(t)
		c := h.Command{Path: o.chrome, Dir: temp, Env: []string{"TZ=Asia/Tokyo", "TMPDIR=" + temp}}
		c.Args = []string{"--headless", "--remote-debugging-port=0", "--user-data-dir=data", site}
		p := c.Start(t)
		address, err := url.Parse(awaitURL(p))
		h.Check(t, err)
		announced, err := os.ReadFile(filepath.Join(temp, "data", "DevToolsActivePort"))
		h.Check(t, err)
		h.Equal(t, "DevToolsActivePort", string(announced), address.Port()+"\n"+address.Path)
		h.Equal(t, "discovery", h.Discover(t, "http://"+address.Host), address.String())
		h.Equal(t, "label", b.Leases(t)[0].GetOptions().GetLabels()["suite"], "process")

		page := firstPage(h.Dial(t, address.String()))
		page.AwaitLoad(site + "/")
		h.Equal(t, "zone", page.Eval(`Intl.DateTimeFormat().resolvedOptions().timeZone`), "Asia/Tokyo")
		_, list := h.Get("http://" + address.Host + "/json/list")
		h.Contains(t, "/json/list", list, page.TargetID)

		p.Signal(syscall.SIGTERM)
		p.Succeeds()
		if conn, err := net.Dial("tcp", address.Host); err == nil {
			_ = conn.Close()
			t.Error("the port outlived the stand-in")
		}
	})

	step("SIGKILL releases the lease, or leaves the queue", func(t *testing.T) {
		first, c := o.connect(t, "--no-startup-window")
		h.Equal(t, "pages", len(c.Pages()), 0)
		second, _ := o.connect(t)
		third := o.launch(t, "--headless")
		o.AwaitStderr("position 1 in the queue")
		third.Kill()
		h.UntilEqual(t, "queue", func() int { return int(b.Status(t).GetQueued()) }, 0)
		first.Kill()
		second.Kill()
		c.AwaitClosed()
	})

	step("exits with its lease", func(t *testing.T) {
		p, c := o.connect(t)
		b.Ctl(t, "revoke", b.Leases(t)[0].GetId(), "-m", "out of time").Succeeds()
		c.AwaitClosed()
		p.Fails("revoked", "out of time")
		o.AwaitStderr("out of time")

		p, c = o.connect(t)
		c.Call("Browser.close", nil)
		c.AwaitClosed()
		p.Succeeds()
	})

	step("says what is wrong, and so does run", func(t *testing.T) {
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		h.Check(t, err)
		defer taken.Close()
		for flag, text := range map[string]string{
			"--remote-debugging-port=x": "not a port number",
			"--window-size=big":         "WIDTH,HEIGHT",
			"--window-size=99999,99999": "--max-screenshot-pixels",
			"chrome://version":          "URLs are refused",
			fmt.Sprint("--remote-debugging-port=", taken.Addr().(*net.TCPAddr).Port): "address already in use",
		} {
			o.launch(t, "--headless", flag).Fails(text)
			o.AwaitStderr(text)
		}
		o.launch(t, "--remote-debugging-pipe").Fails("descriptors are not open", "3 and 4")
	})

	step("keeps other users out", func(t *testing.T) {
		folder, err := os.Stat(filepath.Join(o.chrome, "..", ".."))
		h.Check(t, err)
		h.Equal(t, "the folder's mode", folder.Mode().Perm(), 0o700)
		if os.Geteuid() != 0 {
			t.Skip("only root can act as another user")
		}
		address, err := url.Parse(awaitURL(o.launch(t, "--headless", "--remote-debugging-port=0")))
		h.Check(t, err)
		ask := func(uid int) string {
			const script = `exec 3<>/dev/tcp/127.0.0.1/$0 && printf 'GET /json/version HTTP/1.0\r\nHost: localhost\r\n\r\n' ` +
				`>&3; cat <&3`
			p := h.Command{Path: "setpriv",
				Args: []string{"--reuid", strconv.Itoa(uid), "bash", "-c", script, address.Port()}}.Start(t)
			p.Wait()
			return p.Stdout()
		}
		h.Contains(t, "the owner's answer", ask(0), address.Path)
		h.Equal(t, "another user's answer", ask(65534), "")
	})

	step("goes with run", func(t *testing.T) {
		inner := startHost(t, b)
		p, _ := inner.connect(t)
		inner.Signal(syscall.SIGTERM)
		p.Succeeds()
		inner.Wait()
		h.Equal(t, "what is left of run's folder", h.Entries(filepath.Join(inner.chrome, "..", "..")), []string{})

		inner = startHost(t, b, "--ttl=1s")
		p = inner.launch(t, "--headless", "--remote-debugging-port=0")
		awaitURL(p)
		inner.KillGroup()
		p.Fails("brokerctl run")
	})
}
