package standin_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestEachLaunchTakesItsRung(t *testing.T) {
	t.Parallel()
	b := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t)
	o, site := startHost(t, b), h.NewSite(t, nil)
	for _, launch := range []struct {
		flag, probe, want string
		rung              int32
	}{
		{"--enable-use-zoom-for-dsf=false", "devicePixelRatio", "1", 1},
		{"--force-device-scale-factor=2", "devicePixelRatio", "2", 2},
		{"--js-flags=--expose-gc", "typeof gc", "function", 3},
		{"--disable-web-security", "fetch('" + site.CrossURL + "').then(r => r.status)", "200", 3},
		{"--enable-blink-features=AFeatureOfNextYear", "1", "1", 3},
	} {
		p, c := o.connect(t, launch.flag, "--no-startup-window")
		h.Equal(t, launch.flag, c.Open(site.URL+"/").Eval(launch.probe), launch.want)
		h.Equal(t, launch.flag+"'s rung", b.Leases(t)[0].GetRung(), launch.rung)
		p.Signal(syscall.SIGTERM)
		p.Succeeds()
		b.AwaitLeases(t, 0)
	}

	t.Run("the worker's own browser", func(t *testing.T) {
		log := filepath.Join(h.TempDir(t), "net.json")
		p, c := o.connect(t, "--log-net-log="+log, "--no-sandbox", "--disable-background-networking",
			"--user-data-dir="+h.TempDir(t))
		o.AwaitStderr("runs on this machine's .*--log-net-log")
		h.Equal(t, "leases", len(b.Leases(t)), 0)
		c.Send("Browser.close", nil)
		p.Wait()
		_, err := os.Stat(log)
		h.Check(t, err)
	})

	t.Run("a worker without one", func(t *testing.T) {
		hide := `for f in /usr/bin/chromium*; do mount --bind /dev/null $f; done; exec "$0" "$@"`
		for command, want := range map[string]string{
			"chrome --headless --renderer-cmd-prefix=id": "--allow-browser-flag=--renderer-cmd-prefix",
			"chrome --app=data:text/html,":               "a person must see",
			"PWDEBUG=1 chrome":                           "a person must see",
		} {
			c := run(t, b, "sh", "-c", command)
			c.Path, c.Args = "sh", append([]string{"-c", hide, c.Path}, c.Args...)
			c.Env = append(c.Env, "HOME="+h.TempDir(t))
			c.Isolated("/usr/lib/chromium").Start(t).Fails("which has none", want)
		}
	})
}

func TestBuilds(t *testing.T) {
	t.Parallel()
	named := filepath.Join(h.TempDir(t), "headless-next")
	writeFile(t, named, "#!/bin/sh\n[ \"$1\" = --version ] && exec echo Chromium "+
		"999.0.0.1\nexec "+testbrowser.HeadlessShell(t)+" --user-agent=next \"$@\"\n")
	b := h.StartBroker(t, "--browser-path", testbrowser.HeadlessShell(t), "--browser-build", "next="+named,
		"--warm-contexts", "0")
	h.Contains(t, "status", b.Ctl(t, "status").Succeeds(), "headless-shell 1", "next 999.0.0.1")
	h.Equal(t, "version", run(t, b, "--browser=999", "chrome", "--version").Start(t).Succeeds(), "Chromium 999.0.0.1")
	for pin, isNext := range map[string]bool{"next": true, "999": true, "": false, "12": false} {
		agent := b.Lease(t, &pb.LeaseOptions{Browser: pin}).Connect().Open("about:blank").Eval("navigator.userAgent")
		h.Equal(t, "whether the pin "+pin+" gets the named build", agent == "next", isNext)
	}
	o := startHost(t, b).full()
	o.connect(t)
	o.connect(t)
	h.Equal(t, "notices", strings.Count(o.AwaitStderr("(?s).*no full browser.*"), "no full browser"), 1)
}

func TestABrowserThatIsTooOldIsRefused(t *testing.T) {
	t.Parallel()
	old := filepath.Join(h.TempDir(t), "chrome")
	writeFile(t, old, `#!/bin/bash
while IFS= read -r -d '' command <&3; do
  [[ $command =~ \"id\":([0-9]+) ]]
  printf '{"id":%d,"result":{"product":"Chrome/120.0.6099.0","sessionId":"s%d"}}\0' \
    "${BASH_REMATCH[1]}" "${BASH_REMATCH[1]}" >&4
done`)
	h.BrokerOptions{Flags: []string{"--browser-path", old}}.Spawn(t).Fails("Chrome/120", "too old", "132")
}

func TestATenantsAllowancesReload(t *testing.T) {
	t.Parallel()
	file := h.NewTokensFile(t, "tenants:\n  web:\n    own-browser: false\n")
	web, shop := file.Add(t, "web"), file.Add(t, "shop")
	b := h.StartBroker(t, "--tokens-file", string(file), "--warm-contexts", "0")
	gc := &pb.Acquire{Options: withFlags("--js-flags=--expose-gc")}
	h.Refused(t, "a browser of its own", b.As(t, web).Request(t, gc).Err(), "--js-flags", "own-browser: false")
	b.As(t, shop).Request(t, gc).Grant()

	text, err := os.ReadFile(string(file))
	h.Check(t, err)
	writeFile(t, string(file), strings.Replace(string(text), "own-browser: false",
		"own-browser: false\n    allow-browser-flags: [--js-flags=--expose-gc]", 1))
	b.AwaitStderr("reloaded")
	h.Equal(t, "gc", b.As(t, web).Request(t, gc).Connect().Open("about:blank").Eval("typeof gc"), "function")
}

func TestHeadlessCommandsGiveTheLocalResult(t *testing.T) {
	t.Parallel()
	o := startHost(t, h.StartBroker(t))
	site := h.NewSite(t, h.Routes{"/": h.HTML(`<!doctype html><p style="height:200vh">é<script>setTimeout(() => ` +
		`document.title = "late", 5000)</script>`)})
	results := func(browser string) (dom, picture string, pdfBytes int) {
		c := h.Command{Path: browser, Dir: h.TempDir(t), Args: []string{
			"--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom", "--screenshot",
			"--print-to-pdf=a b.pdf",
			"--no-pdf-header-footer", "--window-size=500,300", "--virtual-time-budget=9000", site.URL,
		}}
		dom = c.Start(t).Succeeds()
		png, err := os.ReadFile(filepath.Join(c.Dir, "screenshot.png"))
		h.Check(t, err)
		pdf, err := os.ReadFile(filepath.Join(c.Dir, "a b.pdf"))
		h.Check(t, err)
		return dom, fmt.Sprintf("%x", sha256.Sum256(png)), len(pdf)
	}
	dom, picture, pdf := results(o.chrome)
	localDOM, localPicture, localPDF := results(testbrowser.HeadlessShell(t))
	h.Contains(t, "the DOM", dom, "<title>late")
	h.Equal(t, "results", []any{dom, picture, pdf}, []any{localDOM, localPicture, localPDF})
}
