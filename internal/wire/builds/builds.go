// Package builds finds the browsers that a machine has, and chooses among them for a launch.
package builds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Oldest is the first major version of Chromium with which Playwright and Puppeteer are known to work through a broker.
const Oldest = 132

// The kinds of browser that a client can ask for. They are also the names of builds.
const (
	Shell  = "headless-shell"
	Chrome = "chrome"
	Edge   = "msedge"
)

// Build is one installed browser.
type Build struct {
	Name  string
	Path  string
	Shell bool
	// Version is empty if the executable does not tell. The first call may run that.
	Version func() string
}

// At describes an executable, which is a path or a name in PATH. Without a name, the build is called by its brand.
func At(name, executable string) (Build, error) {
	path, err := exec.LookPath(executable)
	if err != nil {
		return Build{}, fmt.Errorf("cannot run the browser %q: %w", executable, errors.Unwrap(err))
	}
	if path, err = filepath.Abs(path); err != nil {
		return Build{}, err
	}
	brand := brandOf(path)
	return Build{cmp.Or(name, brand), path, brand == Shell, sync.OnceValue(func() string { return askVersion(path) })}, nil
}

func brandOf(path string) string {
	base := strings.ToLower(filepath.Base(path))
	for _, brand := range [][2]string{{"headless", Shell}, {"edge", Edge}, {"brave", "brave"}, {"chromium", "chromium"}} {
		if strings.Contains(base, brand[0]) {
			return brand[1]
		}
	}
	return Chrome
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+){1,3}`)

func askVersion(path string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.WaitDelay = time.Second
	said, _ := cmd.Output()
	return string(versionNumber.Find(said))
}

// Major is the major version in a text such as "Chrome/156.0.8078.73", or 0.
func Major(text string) int {
	first, _, _ := strings.Cut(versionNumber.FindString(text), ".")
	major, _ := strconv.Atoi(first)
	return major
}

// CheckAge refuses a product, as Browser.getVersion names it, that is older than Oldest.
func CheckAge(product string) error {
	if major := Major(product); major > 0 && major < Oldest {
		return fmt.Errorf("%s is too old: clients hang before Chromium %d, so install a newer one", product, Oldest)
	}
	return nil
}

// Pins reports whether a job's pin, which is a name or a major version, means this build.
func (b Build) Pins(pin string) bool {
	major, err := strconv.Atoi(pin)
	return b.Name == pin || err == nil && Major(b.Version()) == major
}

// Choose returns the index of the first build that best fits the pin and the kind. Both may be empty.
func Choose(all []Build, kind, pin string) int {
	fit := func(b Build) (score int) {
		if pin != "" && b.Pins(pin) {
			score += 4
		}
		if kind != "" && b.Shell == (kind == Shell) {
			score += 2
		}
		if kind != "" && (b.Name == Edge) == (kind == Edge) {
			score++
		}
		return score
	}
	best := 0
	for i, b := range all {
		if fit(b) > fit(all[best]) {
			best = i
		}
	}
	return best
}

// Listed is a browser that a version of Playwright downloads.
type Listed struct {
	Name, Revision    string
	RevisionOverrides map[string]string
}

// ListedIn reads the folder of a playwright-core package. A broken one lists none, and Playwright will say so.
func ListedIn(dir string) []Listed {
	data, _ := os.ReadFile(filepath.Join(dir, "browsers.json"))
	return envelope.Read[struct{ Browsers []Listed }](data).Browsers
}
