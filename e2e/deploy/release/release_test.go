//go:build deploy

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// try runs a script that may take longer than the harness would wait, such as a build.
func try(t *testing.T, dir, script string, env ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func run(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	out, err := try(t, dir, script, env...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func clone(t *testing.T) string {
	dir := h.TempDir(t)
	run(t, dir, `git clone --quiet "$SOURCE" .`, "SOURCE="+h.Path(t))
	return dir
}

// mainJob starts the broker from a folder of programs, far from any checkout, and runs Puppeteer on it.
func mainJob(t *testing.T, programs string) {
	t.Setenv("E2E_BIN_DIR", programs)
	t.Chdir(h.TempDir(t))
	broker := h.StartBroker(t)
	title := broker.RunNode(t, h.Path(t, "examples/puppeteer/title.js"), h.NewSite(t, nil).URL).Succeeds()
	h.Equal(t, "the title", title, "form")
	broker.AwaitLeases(t, 0)
}

func TestArchive(t *testing.T) {
	dist, name := h.TempDir(t), "browserbroker_1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH
	run(t, h.Path(t), "make dist VERSION=v1.2.3 PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH+" DIST="+dist)
	run(t, dist, "sha256sum --check --quiet SHA256SUMS")
	unpacked := filepath.Join(h.TempDir(t), name)
	run(t, filepath.Dir(unpacked), "tar -xzf "+filepath.Join(dist, name+".tar.gz"))

	t.Run("main job", func(t *testing.T) { mainJob(t, unpacked) })
	t.Run("contents", func(t *testing.T) {
		h.Contains(t, "broker's version", run(t, unpacked, "./broker --version"), "v1.2.3")
		h.Contains(t, "brokerctl's version", run(t, unpacked, "./brokerctl version"), "v1.2.3")
		run(t, unpacked, "ls CHANGELOG.md docs/operations.md deploy/helm/*/Chart.yaml deploy/prometheus/alerts.yaml")
	})
	t.Run("systemd unit", func(t *testing.T) {
		h.Equal(t, "systemd's complaints", run(t, unpacked, `
			sed "s|/usr/local/bin|$PWD|" deploy/systemd/browser-broker.service >browser-broker.service
			systemd-analyze verify --recursive-errors=no ./browser-broker.service`), "")
	})
	t.Run("CI", func(t *testing.T) {
		t.Setenv("E2E_BIN_DIR", unpacked)
		testCI(t)
	})
}

func TestGoInstall(t *testing.T) {
	source, programs := clone(t), h.TempDir(t)
	// These settings are the release's, so that both share their compiled packages.
	run(t, source, "go install ./cmd/...", "GOBIN="+programs, "CGO_ENABLED=0", "GOFLAGS=-trimpath")
	h.Check(t, os.RemoveAll(source))
	mainJob(t, programs)
}

func TestBreakingChangesAreCaught(t *testing.T) {
	source := clone(t)
	t.Setenv("PATH", h.Path(t, "node_modules/.bin")+":"+os.Getenv("PATH"))
	check := h.Path(t, "scripts/proto-breaking.sh")
	run(t, source, check)
	run(t, source, "git tag --list | xargs git tag --delete; git tag v1.0.0")

	file := filepath.Join(source, "proto/browserbroker/v1/lease.proto")
	text, err := os.ReadFile(file)
	h.Check(t, err)
	h.Check(t, os.WriteFile(file,
		regexp.MustCompile(`string id = \d+`).ReplaceAll(text, []byte("string id = 999")), 0o600))
	// The next release is compared with the one before, and not with itself.
	run(t, source, "git -c user.name=test -c user.email=test@example.com commit --quiet -am break; git tag v1.1.0")
	out, err := try(t, source, check)
	h.Refused(t, "a renumbered field", err, "exit status")
	h.Contains(t, "the report", out, "v1.0.0", "was deleted")
}
