package standin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

func write(t *testing.T, path string) {
	t.Helper()
	if err := leaveFile(filepath.Dir(path), filepath.Base(path), "content"); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAToolsOwnFolderIsLeftBehind(t *testing.T) {
	for dir, want := range map[string]bool{
		"/tmp/playwright_chromiumdev_profile-aB3": true, "/private/var/T/puppeteer_dev_chrome_profile-x": true,
		"/tmp/rod/user-data/a1":                     true,
		"/tmp/.org.chromium.Chromium.scoped_dir.aB": true, "/tmp/lighthouse.XyZ": true, "/tmp/karma-123": true,
		"/tmp/profile": false, "/tmp/pytest-of-ann/pytest-1/test_a0": false, "/home/ann/karma-123/profile": false,
	} {
		if got := isClientsOwn(dir); got != want {
			t.Errorf("%s: got %t", dir, got)
		}
	}
}

func TestKinds(t *testing.T) {
	for launch, want := range map[string]string{
		"headless_shell --headless": builds.Shell, "chrome --headless": builds.Chrome, "chrome": builds.Chrome,
		"msedge":                builds.Edge,
		"chrome --headless=old": builds.Shell, "puppeteer-chrome --headless": builds.Shell,
		"puppeteer-chrome --headless=new": builds.Chrome,
	} {
		words := strings.Fields(launch)
		if got := parseArguments(words[1:]).kind(words[0]); got != want {
			t.Errorf("%s: got %s", launch, got)
		}
	}
}

func TestStartPages(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/a b.html")
	for args, want := range map[string][]string{
		"--headless":                       {"about:blank"},
		"--no-startup-window|about:blank":  nil,
		"data:,||https://a.test/?b=--c":    {"data:,", "https://a.test/?b=--c"},
		"localhost:3000/x|a.test|a b.html": {"http://localhost:3000/x", "http://a.test", "file://" + dir + "/a%20b.html"},
		"--|--no-startup-window":           {"http://--no-startup-window"},
	} {
		if got := parseArguments(strings.Split(args, "|")).startPages(dir); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestPlaywrightFolder(t *testing.T) {
	project := t.TempDir()
	core := project + "/node_modules/playwright-core"
	write(t, core+"/.local-browsers/webkit-7/pw_run.sh")
	write(t, core+"/.local-browsers/chromium-7/chrome-linux/chrome")
	write(t, project+"/tests/stand-in")
	if err := leaveFile(core, "browsers.json", `{"browsers": [{"name": "chromium", "revision": "90210"}]}`); err != nil {
		t.Fatal(err)
	}
	t.Chdir(project + "/tests")
	t.Setenv("PLAYWRIGHT_BROWSERS_PATH", "0")
	folder, err := newPlaywrightFolder(t.TempDir(), project+"/tests/stand-in", project+"/tests/stand-in")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"chromium-90210/chrome-linux64/chrome":                     project + "/tests/stand-in",
		"chromium_headless_shell-1169/chrome-linux/headless_shell": project + "/tests/stand-in",
		"chromium-7/chrome-linux/chrome":                           project + "/tests/stand-in",
		"webkit-7/pw_run.sh":                                       core + "/.local-browsers/webkit-7/pw_run.sh",
	} {
		got, err := os.Stat(filepath.Join(folder.path, path))
		if wanted, _ := os.Stat(want); err != nil || !os.SameFile(got, wanted) {
			t.Errorf("%s is not %s (%v)", path, want, err)
		}
	}
}

func TestPreferences(t *testing.T) {
	read := func(content string) (preferences, error) {
		dir := t.TempDir()
		if err := leaveFile(dir+"/Default", "Preferences", content); err != nil {
			t.Fatal(err)
		}
		return readPreferences(dir)
	}
	got, err := read(`{"search": {"suggest_enabled": false}, "download": {"default_directory": "/out",` +
		` "extensions_to_open": "pdf"},
		"profile": {"default_content_setting_values": {"geolocation": 1, "images": 2}}}`)
	ignored := []string{"download.extensions_to_open", "profile.default_content_setting_values.images"}
	if err != nil || got.downloadFolder != "/out" || !slices.Equal(got.others, ignored) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := read(`{"download":`); err == nil || !strings.Contains(err.Error(), "Default/Preferences") {
		t.Errorf("a damaged file gave %v", err)
	}
}
