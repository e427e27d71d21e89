// Package harness runs the broker's programs for black-box tests, and drives them as a user would.
//
// A test package calls Main from its TestMain. Whatever a helper starts is stopped when the test that it was given
// ends. A race report or a panic in broker or brokerctl fails that test, and so does a process or a temporary file
// that a broker leaves behind. The harness needs Linux, as it reads /proc.
package harness

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

const module = "github.com/browserbroker/browserbroker"

// binDirVariable names a folder that has both programs already, so that test packages can share one build.
const binDirVariable = "E2E_BIN_DIR"

// buildDir is where this test binary builds the programs otherwise.
var buildDir string

// Main runs a package's tests and removes the programs that were built for them. With -short it runs none.
func Main(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		return
	}
	var err error
	if buildDir, err = os.MkdirTemp("", "e2e-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// Binary is the path of "broker" or "brokerctl". They have the race detector if the test has.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv(binDirVariable); dir != "" {
		return filepath.Join(dir, name)
	}
	if buildDir == "" {
		t.Fatal("the package's TestMain must call harness.Main")
	}
	Check(t, build())
	return filepath.Join(buildDir, name)
}

// Path joins elem to the root of the repository.
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	return filepath.Join(testbrowser.Root(t), filepath.Join(elem...))
}

// RaceFlag is the go command's -race flag as the test was built, so that a build reuses the test's compiled packages.
func RaceFlag() string {
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

var build = sync.OnceValue(func() error {
	programs := []string{module + "/cmd/broker", module + "/cmd/brokerctl"}
	args := append([]string{"build", RaceFlag(), "-o", buildDir}, programs...)
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, out)
	}
	// go test caches a pass until a file that the test opened changes, so open the programs' sources.
	dirs, err := exec.Command("go", append([]string{"list", "-deps", "-f", "{{.Dir}}"}, programs...)...).Output()
	for dir := range strings.SplitSeq(string(dirs), "\n") {
		_, _ = os.ReadDir(dir)
	}
	return err
})

// TempDir is like t.TempDir, but its path is short enough for the Unix sockets that Chrome and the broker put there.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "e2e-")
	Check(t, err)
	t.Cleanup(func() { Eventually(t, "removal of "+dir, func() error { return os.RemoveAll(dir) }) })
	return dir
}
