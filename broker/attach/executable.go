package attach

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// findExecutable resolves the operator's choice, or else looks for a browser.
func findExecutable(chosen string, m machine) (string, error) {
	if chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", fmt.Errorf("cannot run the browser %q that --browser-path names: %w", chosen, errors.Unwrap(err))
		}
		return filepath.Abs(path)
	}
	places := m.executables()
	for _, place := range places {
		for _, candidate := range newestFirst(place) {
			if path, err := exec.LookPath(candidate); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("no browser found: install one (on Debian, `apt-get install chromium-headless-shell`; "+
		"anywhere, `npx playwright install chromium-headless-shell`), name one with --browser-path, "+
		"or use a running one with --attach. Looked for: %s", strings.Join(places, ", "))
}

// executables lists names on PATH and patterns of paths, best first. A headless shell costs a quarter as much as a
// full browser.
func (m machine) executables() []string {
	cache := m.playwrightCache()
	places := []string{
		"chromium-headless-shell", "chrome-headless-shell", "headless-shell", "headless_shell",
		"/usr/lib/chromium/chromium-headless-shell", "/usr/lib64/chromium-browser/headless_shell",
		"/headless-shell/headless-shell",
		cache + "/chromium_headless_shell-*/*/chrome-headless-shell",
		cache + "/chromium_headless_shell-*/*/headless_shell",
		m.inHome(".cache/puppeteer/chrome-headless-shell/*/*/chrome-headless-shell"),
		"chromium", "google-chrome-stable", "google-chrome", "chromium-browser", "chrome",
		"microsoft-edge", "brave-browser",
	}
	if m.os != "darwin" {
		return append(places, "/usr/bin/chromium", "/opt/google/chrome/chrome", "/opt/microsoft/msedge/msedge",
			cache+"/chromium-*/*/chrome", "/snap/bin/chromium")
	}
	bundle := func(app string) string { return "/" + app + ".app/Contents/MacOS/" + app }
	for _, app := range []string{"Google Chrome", "Chromium", "Microsoft Edge", "Brave Browser"} {
		places = append(places, "/Applications"+bundle(app), m.inHome("Applications")+bundle(app))
	}
	return append(places, cache+"/chromium-*/*"+bundle("Google Chrome for Testing"), cache+"/chromium-*/*"+bundle("Chromium"))
}

func (m machine) playwrightCache() string {
	if path := m.getenv("PLAYWRIGHT_BROWSERS_PATH"); filepath.IsAbs(path) {
		return path
	}
	if m.os == "darwin" {
		return m.inHome("Library/Caches/ms-playwright")
	}
	return filepath.Join(m.folder("XDG_CACHE_HOME", ".cache"), "ms-playwright")
}

// newestFirst expands a pattern whose matches differ in a revision number.
func newestFirst(place string) []string {
	if !strings.Contains(place, "*") {
		return []string{place}
	}
	matches, _ := filepath.Glob(place)
	digits := func(path string) int {
		rest := path[min(len(path), strings.Index(place, "*")):]
		return len(rest) - len(strings.TrimLeft(rest, "0123456789"))
	}
	slices.SortFunc(matches, func(a, b string) int { return cmp.Or(digits(b)-digits(a), strings.Compare(b, a)) })
	return matches
}
