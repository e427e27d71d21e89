package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/browserbroker/browserbroker/internal/sys/scratch"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	oldestPlaywright = 45
	installLimit     = 100 * time.Second
	// retryAfter keeps clients of a version that cannot be had from running npm all the time.
	retryAfter = 30 * time.Second
)

var playwrightVersion = regexp.MustCompile(`^1\.([1-9]\d{1,2})$`)

func checkClientVersion(version string) error {
	if match := playwrightVersion.FindStringSubmatch(version); match != nil {
		if minor, _ := strconv.Atoi(match[1]); minor >= oldestPlaywright {
			return nil
		}
	}
	return refuse.Unsupported.Errorf("the broker serves Playwright from 1.%d on, and not %.20q", oldestPlaywright, version)
}

// Packages are the installed versions of playwright-core, one for each minor version. A server takes any patch of it.
type Packages struct {
	Dir         string
	NoDownloads bool

	installing singleflight.Group
	failures   sync.Map // error by version, for a while
}

func (p *Packages) folder(version string) string { return filepath.Join(p.Dir, "playwright-"+version) }

func packageIn(folder string) string { return filepath.Join(folder, "node_modules", "playwright-core") }

func (p *Packages) installed() (versions []string) {
	folders, _ := filepath.Glob(p.folder("1.*"))
	for _, folder := range folders {
		versions = append(versions, strings.TrimPrefix(filepath.Base(folder), "playwright-"))
	}
	return versions
}

// Get returns the folder of a version such as "1.62". It installs that first, if it must and may.
func (p *Packages) Get(ctx context.Context, version string) (string, error) {
	if err := checkClientVersion(version); err != nil {
		return "", err
	}
	dir := packageIn(p.folder(version))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	advice := fmt.Sprintf("have its operator run `broker drivers install %s`", version)
	if p.NoDownloads {
		return "", refuse.Unsupported.Errorf("this broker lacks Playwright %s, and downloads nothing: %s", version, advice)
	}
	select {
	case got := <-p.installing.DoChan(version, func() (any, error) { return nil, p.installUnlessFailed(version) }):
		if err := got.Err; err != nil {
			return "", refuse.Unsupported.Errorf("the broker could not install Playwright %s (%v): %s", version, err, advice)
		}
		return dir, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (p *Packages) installUnlessFailed(version string) error {
	if err, failed := p.failures.Load(version); failed {
		return err.(error)
	}
	err := p.Install(version)
	if err == nil {
		return nil
	}
	slog.Warn("cannot install Playwright", "version", version, "error", err)
	brief, _, _ := strings.Cut(err.Error(), "\n") // npm's words may name the operator's registry
	p.failures.Store(version, errors.New(brief))
	time.AfterFunc(retryAfter, func() { p.failures.Delete(version) })
	return errors.New(brief)
}

var npmCode = regexp.MustCompile(`\bcode (E\w+)`)

// Install fetches the last patch of a version with the host's npm, which checks it against the registry's digest.
func (p *Packages) Install(version string) error {
	if err := checkClientVersion(version); err != nil {
		return err
	}
	staging, err := scratch.Open(p.Dir)
	if err != nil {
		return err
	}
	defer staging.Close()
	folder := filepath.Join(staging.Path(), "new")
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), installLimit)
	defer cancel()
	npm := exec.CommandContext(ctx, "npm", "install", "playwright-core@~"+version+".0", "--prefix", folder, "--no-global",
		"--ignore-scripts", "--package-lock", "--no-bin-links", "--omit=optional", "--no-audit", "--no-fund",
		"--no-update-notifier")
	npm.Dir, npm.WaitDelay = folder, time.Second
	if output, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("npm: %w %s\n%s", err, npmCode.Find(output), output)
	}
	if err := checkLock(folder, version); err != nil {
		return err
	}
	if err := os.Rename(folder, p.folder(version)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// checkLock refuses a package for which the registry gave npm no digest to check.
func checkLock(folder, version string) error {
	var lock struct {
		Packages map[string]struct{ Version, Integrity string }
	}
	data, err := os.ReadFile(filepath.Join(folder, "package-lock.json"))
	if err := cmp.Or(err, json.Unmarshal(data, &lock)); err != nil {
		return err
	}
	got := lock.Packages["node_modules/playwright-core"]
	if !hasVersion(got.Version, version) || !strings.HasPrefix(got.Integrity, "sha512-") {
		return errors.New("the registry has no SHA-512 digest for it")
	}
	return nil
}

// playwrightBrowsers is where Playwright keeps its builds on this host.
func playwrightBrowsers() string {
	if path := os.Getenv("PLAYWRIGHT_BROWSERS_PATH"); filepath.IsAbs(path) {
		return path
	}
	cache, _ := os.UserCacheDir()
	return filepath.Join(cmp.Or(cache, "/nonexistent"), "ms-playwright")
}

// InstallBrowsers returns Playwright's own command for its builds of some browsers.
func (p *Packages) InstallBrowsers(version string, browsers []string) *exec.Cmd {
	cli := filepath.Join(packageIn(p.folder(version)), "cli.js")
	return exec.Command("node", append([]string{cli, "install"}, browsers...)...)
}

// checkBuild refuses a browser of which the host lacks the build that a version of Playwright needs.
func checkBuild(pkg, version, browser string) error {
	for _, build := range builds.ListedIn(pkg) {
		for _, revision := range append(slices.Collect(maps.Values(build.RevisionOverrides)), build.Revision) {
			found, _ := filepath.Glob(filepath.Join(playwrightBrowsers(), browser+"*-"+revision))
			if build.Name == browser && len(found) > 0 {
				return nil
			}
		}
	}
	return refuse.Unsupported.Errorf("the broker's host lacks Playwright's build of %s: have its operator run "+
		"`broker drivers install %s %[1]s`", browser, version)
}
