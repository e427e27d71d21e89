// Package testbrowser finds and starts real browsers and Playwright servers for tests. What it starts ends with the
// test, or with the test's process. A missing browser fails a test; it never skips one.
package testbrowser

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/procgroup"
	"github.com/browserbroker/browserbroker/internal/sys/scratch"
)

const startLimit = 90 * time.Second

// Root is the repository's root folder.
func Root(t testing.TB) string {
	t.Helper()
	_, file, _, _ := runtime.Caller(0)
	root := filepath.Join(file, "..", "..", "..", "..")
	if _, err := os.Stat(filepath.Join(root, "go.mod")); err != nil {
		t.Fatalf("cannot find the repository (tests cannot be built with -trimpath): %v", err)
	}
	return root
}

// HeadlessShell is the path of Chromium's headless shell.
func HeadlessShell(t testing.TB) string {
	t.Helper()
	return find(t, "chromium-headless-shell", "chrome-headless-shell", "headless_shell")
}

// Chromium is the path of a full browser.
func Chromium(t testing.TB) string {
	t.Helper()
	return find(t, "chromium", "google-chrome", "chromium-browser",
		"/Applications/Chromium.app/Contents/MacOS/Chromium",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
}

func find(t testing.TB, names ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs a browser")
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("this test needs %s on PATH; `make test` installs it", names[0])
	return ""
}

// tempDir is shorter than t.TempDir, whose path may be too long for Chrome's Unix socket.
func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := scratch.Open("/tmp")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dir.Close() })
	return dir.Path()
}

// start runs cmd until the test ends, and returns the first group of ready once the output matches it.
func start(t testing.TB, cmd *exec.Cmd, ready *regexp.Regexp) (*procgroup.Group, string) {
	t.Helper()
	temp := tempDir(t)
	cmd.Env = append(cmd.Environ(), "TMPDIR="+temp, "BREAKPAD_DUMP_LOCATION="+temp)
	group, err := procgroup.Start(cmd, temp)
	if err != nil {
		t.Fatalf("starting %s: %v", cmd.Path, err)
	}
	t.Cleanup(group.Kill)
	limit := time.After(startLimit)
	for {
		if match := ready.FindStringSubmatch(group.Output()); match != nil {
			return group, match[1]
		}
		select {
		case <-group.Done():
			t.Fatalf("%s ended (%s):\n%s", cmd.Path, group.Status(), group.Output())
		case <-limit:
			t.Fatalf("%s was not ready within %s:\n%s", cmd.Path, startLimit, group.Output())
		case <-time.After(10 * time.Millisecond):
		}
	}
}
