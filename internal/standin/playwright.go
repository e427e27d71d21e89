package standin

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

// Playwright has no variable for its executable. It looks in PLAYWRIGHT_BROWSERS_PATH/NAME-REVISION, so that becomes a
// folder in which each revision of Chromium is the stand-in, and all else leads to the worker's own.

// Revisions rise by about 50 a year: Playwright 1.40 has 1091, and 1.66 has 1260. A project's own is added to these.
const firstRevision, lastRevision = 1000, 1499

var chromiumNames = []string{"chromium-", "chromium_headless_shell-"}

// layouts are the places of the executable in a revision's folder, over the versions and platforms.
var layouts = []string{
	"chrome-linux/chrome",
	"chrome-linux/headless_shell",
	"chrome-linux64/chrome",
	"chrome-linux-arm64/chrome",
	"chrome-headless-shell-linux64/chrome-headless-shell",
	"chrome-headless-shell-linux-arm64/chrome-headless-shell",
	"chrome-mac/Chromium.app/Contents/MacOS/Chromium",
	"chrome-mac/headless_shell",
	"chrome-mac-x64/Google Chrome for Testing.app/Contents/MacOS/Google Chrome for Testing",
	"chrome-mac-arm64/Google Chrome for Testing.app/Contents/MacOS/Google Chrome for Testing",
	"chrome-headless-shell-mac-x64/chrome-headless-shell",
	"chrome-headless-shell-mac-arm64/chrome-headless-shell",
}

type playwrightFolder struct {
	path    string
	workers string // where Playwright would have looked
}

// newPlaywrightFolder returns nil on Windows, where links take a privilege. There preload.js stands in for it.
func newPlaywrightFolder(dir, chrome, shell string) (*playwrightFolder, error) {
	if runtime.GOOS == "windows" {
		return nil, nil
	}
	packages := playwrightPackages()
	p := &playwrightFolder{path: filepath.Join(dir, "playwright"), workers: workersBrowsers(packages)}
	const revision = "stand-in"
	if err := cmp.Or(writeRevision(filepath.Join(dir, revision), chrome, shell), os.Mkdir(p.path, 0o700)); err != nil {
		return nil, err
	}
	links := map[string]string{}
	for _, number := range revisions(packages) {
		for _, name := range chromiumNames {
			links[name+number] = filepath.Join("..", revision)
		}
	}
	installed, _ := os.ReadDir(p.workers) // there need be none
	for _, entry := range installed {
		if name := entry.Name(); isChromium(name) {
			links[name] = filepath.Join("..", revision)
		} else if name != installLock {
			links[name] = filepath.Join(p.workers, name)
		}
	}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(p.path, name)); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// `playwright install` holds the one while it runs, and leaves the other in each folder that it has finished.
const installLock, installedMarker = "__dirlock", "INSTALLATION_COMPLETE"

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isChromium(name string) bool {
	return slices.ContainsFunc(chromiumNames, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// variables also keep `playwright install` from tidying away the revisions that it does not know.
func (p *playwrightFolder) variables() []string {
	if p == nil {
		return []string{"PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS=1"}
	}
	return []string{"PLAYWRIGHT_BROWSERS_PATH=" + p.path, "PLAYWRIGHT_SKIP_BROWSER_GC=1"}
}

// writeRevision makes a folder that Playwright takes for an installed and checked Chromium.
func writeRevision(dir, chrome, shell string) error {
	for _, layout := range layouts {
		path, executable := filepath.Join(dir, layout), chrome
		if strings.HasSuffix(layout, "shell") {
			executable = shell
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(executable, path)); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, installedMarker), nil, 0o600),
		os.WriteFile(filepath.Join(dir, "DEPENDENCIES_VALIDATED"), nil, 0o600),
	)
}

// playwrightPackages lists the copies of playwright-core that Node.js could load from here, nearest first.
func playwrightPackages() (packages []string) {
	dir, _ := os.Getwd()
	for previous := ""; dir != previous; previous, dir = dir, filepath.Dir(dir) {
		modules := filepath.Join(dir, "node_modules")
		for _, parent := range []string{modules, filepath.Join(modules, ".pnpm", "node_modules")} {
			if exists(filepath.Join(parent, "playwright-core", "browsers.json")) {
				packages = append(packages, filepath.Join(parent, "playwright-core"))
			}
		}
	}
	return packages
}

func revisions(packages []string) (all []string) {
	for number := firstRevision; number <= lastRevision; number++ {
		all = append(all, strconv.Itoa(number))
	}
	for _, dir := range packages {
		for _, browser := range builds.ListedIn(dir) {
			if _, err := strconv.Atoi(browser.Revision); err == nil && strings.HasPrefix(browser.Name, "chromium") {
				all = append(all, browser.Revision)
			}
		}
	}
	return all
}

// workersBrowsers follows Playwright's rules, where "0" means inside its package.
func workersBrowsers(packages []string) string {
	path := os.Getenv("PLAYWRIGHT_BROWSERS_PATH")
	if path == "0" && len(packages) > 0 {
		return filepath.Join(packages[0], ".local-browsers")
	}
	if path == "" || path == "0" {
		cache, _ := os.UserCacheDir()
		path = filepath.Join(cache, "ms-playwright")
	}
	dir, _ := os.Getwd()
	return absolute(path, cmp.Or(os.Getenv("INIT_CWD"), dir))
}

// keepInstalled moves what `playwright install` downloaded to where it would have gone, so that it outlasts the run.
func (p *playwrightFolder) keepInstalled() error {
	if p == nil {
		return nil
	}
	entries, err := os.ReadDir(p.path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		from := filepath.Join(p.path, entry.Name())
		if entry.IsDir() && exists(filepath.Join(from, installedMarker)) {
			err = errors.Join(err, moveIfAbsent(from, filepath.Join(p.workers, entry.Name())))
		}
	}
	return err
}

// moveIfAbsent never leaves half a folder at to, where Playwright would take it for a whole one.
func moveIfAbsent(from, to string) error {
	if exists(to) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil || os.Rename(from, to) == nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(to), ".moving-") // it is on another file system
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	copied := filepath.Join(staging, "copy")
	if err := os.CopyFS(copied, os.DirFS(from)); err != nil {
		return err
	}
	return os.Rename(copied, to)
}
