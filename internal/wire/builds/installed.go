package builds

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
)

// Installed lists this machine's browsers, best first.
func Installed() (found []Build) {
	for _, place := range Places(runtime.GOOS) {
		for _, candidate := range newestFirst(place) {
			b, err := At("", candidate)
			same := func(other Build) bool { return confine.Resolve(other.Path) == confine.Resolve(b.Path) }
			isStandIn := scratch.Contains(b.Path) // of `brokerctl run`
			if err == nil && !slices.ContainsFunc(found, same) && !isStandIn {
				found = append(found, b)
			}
		}
	}
	// A snap cannot write to a hidden folder, which the broker's state folder is.
	snaps := map[bool]int{true: 1}
	slices.SortStableFunc(found, func(a, b Build) int { return snaps[isSnap(a.Path)] - snaps[isSnap(b.Path)] })
	return found
}

// isSnap also knows the script by which Ubuntu's chromium-browser starts one.
func isSnap(path string) bool {
	if strings.HasPrefix(path, "/snap/") || filepath.Base(confine.Resolve(path)) == "snap" {
		return true
	}
	if info, err := os.Stat(path); err != nil || info.Size() > 64<<10 {
		return false
	}
	script, _ := os.ReadFile(path)
	return bytes.Contains(script, []byte("/snap/bin/"))
}

// Places lists names on PATH and patterns of paths on a system, best first. A headless shell costs a quarter as much as
// a full browser.
func Places(system string) []string {
	home, _ := os.UserHomeDir()
	cache, _ := os.UserCacheDir()
	// Never a relative path, which would make the working folder a place to look for programs.
	home, cache = cmp.Or(home, "/"), filepath.Join(cmp.Or(cache, "/"), "ms-playwright")
	if path := os.Getenv("PLAYWRIGHT_BROWSERS_PATH"); filepath.IsAbs(path) {
		cache = path
	}
	places := []string{
		"chromium-headless-shell", "chrome-headless-shell", "headless-shell", "headless_shell",
		"/usr/lib/chromium/chromium-headless-shell", "/usr/lib64/chromium-browser/headless_shell",
		"/headless-shell/headless-shell",
		cache + "/chromium_headless_shell-*/*/chrome-headless-shell",
		cache + "/chromium_headless_shell-*/*/headless_shell",
		home + "/.cache/puppeteer/chrome-headless-shell/*/*/chrome-headless-shell",
		"chromium", "google-chrome-stable", "google-chrome", "chromium-browser", "chrome",
		"microsoft-edge", "brave-browser",
	}
	switch system {
	case "darwin":
		bundle := func(app string) string { return "/" + app + ".app/Contents/MacOS/" + app }
		for _, app := range []string{"Google Chrome", "Chromium", "Microsoft Edge", "Brave Browser"} {
			places = append(places, "/Applications"+bundle(app), home+"/Applications"+bundle(app))
		}
		downloaded := cache + "/chromium-*/*"
		return append(places, downloaded+bundle("Google Chrome for Testing"), downloaded+bundle("Chromium"))
	case "windows":
		for _, program := range []string{`\Google\Chrome\Application\chrome.exe`, `\Microsoft\Edge\Application\msedge.exe`} {
			for _, variable := range []string{"LOCALAPPDATA", "PROGRAMFILES", "PROGRAMFILES(X86)"} {
				places = append(places, os.Getenv(variable)+program)
			}
		}
		return append(places, cache+`\chromium-*\*\chrome.exe`)
	}
	return append(places, "/usr/bin/chromium", "/opt/google/chrome/chrome", "/opt/microsoft/msedge/msedge",
		cache+"/chromium-*/*/chrome", home+"/.cache/puppeteer/chrome/*/*/chrome", "/snap/bin/chromium")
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
