package attach

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func linuxMachine(home string) machine {
	return machine{"linux", home, func(string) string { return "" }}
}

func TestAuto(t *testing.T) {
	home := t.TempDir()
	var log bytes.Buffer
	source := &auto{linuxMachine(home).profiles(), slog.New(slog.NewTextHandler(&log, nil))}
	record := func(dir, text string) { writeFile(t, filepath.Join(home, dir, portFile), text) }
	live := filepath.Join(home, ".var/app/com.brave.Browser/config", brave)
	chrome := testbrowser.StartChrome(t, testbrowser.Options{Binary: testbrowser.Chromium(t), Profile: live})
	eventually(t, "the port recorded", func() bool {
		_, err := readPortFile(filepath.Join(live, portFile))
		return err == nil
	})
	_, sitePort, _ := strings.Cut(serve(t, http.NotFound), ":")
	record(".config/google-chrome", fmt.Sprintf("%d\n/devtools/browser/of-an-earlier-browser", chrome.Port))
	record(".config/google-chrome-beta", "")
	record(".config/chromium", "99999\n/devtools/browser/x")
	record(".config/microsoft-edge", sitePort+"\n/devtools/browser/x")

	c := open(t, source)
	if !strings.HasPrefix(c.Name, "Brave (Flatpak) at ") || !strings.Contains(log.String(), live) {
		t.Errorf("chose %q, and logged %q", c.Name, &log)
	}
	c.checkFidelity()

	chrome.Kill()
	_, err := tryOpen(t, source)
	wantError(t, err, "chrome://inspect", live+" (stale", filepath.Join(home, "snap/chromium/common/chromium")+"\n")
}

// lineWriter lets a test wait for a log line.
type lineWriter chan string

func (w lineWriter) Write(line []byte) (int, error) {
	w <- string(line)
	return len(line), nil
}

func TestConsent(t *testing.T) {
	gate := serveConsent(t, testbrowser.StartChrome(t, testbrowser.Options{}).URL)
	lines := make(lineWriter, 100)
	log := slog.New(slog.NewTextHandler(lines, &slog.HandlerOptions{Level: slog.LevelWarn}))
	home := t.TempDir()
	for _, dir := range []string{"google-chrome", "chromium"} {
		writeFile(t, filepath.Join(home, ".config", dir, portFile), "\ufeff"+gate.port+"\r\n/devtools/browser/x\r\n")
	}
	for name, source := range map[string]Source{
		"auto": &auto{linuxMachine(home).profiles(), log},
		"port": must(Parse(gate.port, Options{Log: log})),
		"ws":   must(Parse("ws://127.0.0.1:"+gate.port, Options{Log: log})),
	} {
		gate.prompts.Store(0)
		go func() { gate.answers <- strings.Contains(<-lines, "allow remote debugging") }()
		if pages := open(t, source).pages(); len(pages) != 1 || gate.prompts.Load() != 1 {
			t.Errorf("%s: pages %q after %d prompts", name, pages, gate.prompts.Load())
		}
		gate.answers <- false
		_, err := tryOpen(t, source)
		if wantError(t, err, "did not allow"); !errors.Is(err, ErrHopeless) || gate.prompts.Load() != 2 {
			t.Errorf("%s: %v after %d prompts", name, err, gate.prompts.Load())
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		<-lines
		cancel()
	}()
	_, err := must(Parse(gate.port, Options{Log: log})).Open(ctx)
	wantError(t, err, "nobody chose Allow")
}

func TestProfilesOfEachSystem(t *testing.T) {
	env := map[string]string{"XDG_CONFIG_HOME": "/xdg", "LOCALAPPDATA": "/local"}
	for system, want := range map[string][]profile{
		"linux": {
			{"Chrome", "/h/.config/google-chrome"}, {"Chrome Beta", "/xdg/google-chrome-beta"},
			{"Chrome Canary", "/xdg/google-chrome-canary"}, {"Edge", "/xdg/microsoft-edge"},
			{"Chromium (Snap)", "/h/snap/chromium/common/chromium"},
			{"Brave (Snap)", "/h/snap/brave/current/.config/BraveSoftware/Brave-Browser"},
			{"Chrome (Flatpak)", "/h/.var/app/com.google.Chrome/config/google-chrome"},
		},
		"darwin": {
			{"Chrome Canary", "/h/Library/Application Support/Google/Chrome Canary"},
			{"Edge", "/h/Library/Application Support/Microsoft Edge"},
			{"Brave", "/h/Library/Application Support/BraveSoftware/Brave-Browser"},
		},
		"windows": {
			{"Chrome", "/local/Google/Chrome/User Data"}, {"Chrome Canary", "/local/Google/Chrome SxS/User Data"},
			{"Chromium", "/local/Chromium/User Data"}, {"Edge", "/local/Microsoft/Edge/User Data"},
		},
	} {
		got := machine{system, "/h", func(name string) string { return env[name] }}.profiles()
		for _, p := range want {
			if !slices.Contains(got, p) {
				t.Errorf("%s lacks %v", system, p)
			}
		}
	}
}
