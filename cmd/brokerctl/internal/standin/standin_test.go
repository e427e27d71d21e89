package standin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, path string) {
	t.Helper()
	if err := leaveFile(filepath.Dir(path), filepath.Base(path), "content"); err != nil {
		t.Fatal(err)
	}
}

func TestDataDirs(t *testing.T) {
	temp := t.TempDir()
	write(t, temp+"/prepared/Default/Preferences")
	write(t, temp+"/seeded/Default/Cookies")
	write(t, temp+"/again/"+usedMarker)
	for dir, refusal := range map[string]string{
		"/elsewhere/playwright_chromiumdev_profile-aB3xYz":   "",
		"/elsewhere/org.chromium.Chromium.scoped_dir.G6Xj7k": "",
		"/elsewhere/rod/user-data/0a1b2c3d":                  "",
		temp + "/tmp.Xk2":                                    "",
		temp + "/TestLogin123/001":                           "",
		temp + "/prepared":                                   "",
		temp + "/seeded":                                     "used before",
		temp + "/again":                                      "used before",
		temp + "/checkout/profile":                           "not a temporary",
		temp + "-beside":                                     "not a temporary",
		temp:                                                 "not a temporary",
		filepath.Dir(temp):                                   "not a temporary",
		"/home/me/.config/chromium":                          "not a temporary",
	} {
		err := checkDataDir(dir, temp)
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", dir, err, refusal)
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
	folder, err := newPlaywrightFolder(t.TempDir(), project+"/tests/stand-in")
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
	got, err := read(`{"search": {"suggest_enabled": false}, "download": {"default_directory": "/out", "extensions_to_open": "pdf"},
		"profile": {"default_content_setting_values": {"geolocation": 1, "images": 2}}}`)
	ignored := []string{"download.extensions_to_open", "profile.default_content_setting_values.images"}
	if err != nil || got.downloadFolder != "/out" || !slices.Equal(got.ignored, ignored) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := read(`{"download":`); err == nil || !strings.Contains(err.Error(), "Default/Preferences") {
		t.Errorf("a damaged file gave %v", err)
	}
}
