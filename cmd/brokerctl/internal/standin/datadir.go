package standin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// A lease writes no profile to the worker's disk, so a user data folder is accepted only if nobody can miss that.

// clientsOwn matches the folders that Playwright, Puppeteer, chromedp, go-rod, chromedriver, Karma and Lighthouse
// make for one launch.
var clientsOwn = regexp.MustCompile(`/(playwright_chromiumdev_profile-\w+|puppeteer_dev_(chrome_)?profile-\w+|` +
	`chromedp-runner\d+|rod/user-data/\w+|[\w.]*scoped_dir[\w.]+|karma-\d+|lighthouse\.\w+)$`)

// throwaway matches, below a temporary folder, what mktemp, Go's t.TempDir and pytest's tmp_path make.
var throwaway = regexp.MustCompile(`^([^/]*[^/.]|(Test|Benchmark)[^/]*/\d+|pytest-of-[^/]+/.+)$`)

// fromLaunchers are the files that clients put into a folder before Chrome starts.
var fromLaunchers = []string{
	"First Run", "Local State", "Default/Preferences", "chrome-out.log", "chrome-err.log", "chrome.pid",
}

// usedMarker gives away a second launch, which would expect to find what the first one stored.
const usedMarker = "USED_BY_BROKERCTL"

// checkDataDir refuses a folder that is expected to persist.
func checkDataDir(dir string, tempDirs ...string) error {
	var why string
	switch {
	case isClientsOwn(dir):
		return nil
	case !slices.ContainsFunc(tempDirs, func(temp string) bool { return isThrowaway(dir, temp) }):
		why = "is not a temporary folder"
	case holdsData(dir):
		why = "has been used before"
	default:
		return nil
	}
	return fmt.Errorf("--user-data-dir=%s %s, and a leased browser neither reads nor writes it: leave it out "+
		"(in launchPersistentContext, pass ''), and keep logins with `brokerctl run --profile NAME --save-profile`", dir, why)
}

func isClientsOwn(dir string) bool { return clientsOwn.MatchString(filepath.ToSlash(dir)) }

func isThrowaway(dir, temp string) bool {
	below, err := filepath.Rel(temp, dir)
	return err == nil && throwaway.MatchString(filepath.ToSlash(below))
}

func holdsData(dir string) bool {
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.Contains(fromLaunchers, path) {
			return fs.ErrExist
		}
		return err
	})
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

// leaveFile writes into a user data folder, which Chrome would have created.
func leaveFile(dir, name, content string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
}
