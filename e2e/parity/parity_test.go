// Package parity_test runs one Playwright Test project on a local browser and through a broker, and compares.
package parity_test

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func TestMain(m *testing.M) { h.Main(m) }

func TestPlaywrightProject(t *testing.T) {
	local := newWorker(t)
	local.install(t, "chromium-headless-shell", testbrowser.HeadlessShell(t))
	local.test(t, h.Command{Path: "env"}, "--update-snapshots")
	want := map[string]string{
		"sign in": "passed", "looks right": "passed", "mocks, in a new tab too": "passed", "upload": "passed",
		"download": "passed", "a failure leaves its evidence": "failed",
	}
	h.Equal(t, "local results", local.results(t), want)

	b := h.BrokerOptions{Listen: h.UnixSocket(t), Env: []string{"TZ=UTC"}}.Start(t)
	remote := newWorker(t)
	h.Check(t, os.CopyFS(filepath.Join(remote.kept, "baselines"), os.DirFS(filepath.Join(local.kept, "baselines"))))
	remote.test(t, b.CtlCommand("run", "--"), "--update-snapshots=none")
	h.Equal(t, "results through the broker", remote.results(t), want)

	files := local.files(t)
	delete(files, "shop-looks-right-chromium/shop-actual.png") // which became the baseline
	h.Contains(t, "local files", fmt.Sprint(files), "trace.zip", "video.webm", "orders.csv", "test-failed-1.png")
	h.Equal(t, "files through the broker", remote.files(t), files)
	b.AwaitLeases(t, 0)
	h.Equal(t, "browsers", len(b.Status(t).GetBrowsers()), 1)
}

// worker is a host with a network and a disk of its own, and Playwright's ffmpeg.
type worker struct {
	kept     string // the project, which is copied to the disk for the run, and back
	browsers string
}

func newWorker(t *testing.T) worker {
	w := worker{h.TempDir(t), h.TempDir(t)}
	h.Check(t, os.CopyFS(w.kept, os.DirFS("testdata/shop")))
	h.Check(t, os.Symlink(h.Path(t, "node_modules"), filepath.Join(w.kept, "node_modules")))
	ffmpeg, err := exec.LookPath("ffmpeg")
	h.Check(t, err)
	w.install(t, "ffmpeg", ffmpeg)
	return w
}

// install puts a program where Playwright looks for its own.
func (w worker) install(t *testing.T, name, program string) {
	const where = `require('playwright-core/lib/coreBundle').registry.registry` +
		`.findExecutable(process.argv[1]).executablePath()`
	path := h.Command{
		Path: "node", Args: []string{"-p", where, name}, Dir: w.kept, Env: []string{"PLAYWRIGHT_BROWSERS_PATH=" + w.browsers},
	}.Start(t).Succeeds()
	h.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	h.Check(t, os.Symlink(program, path))
}

// test runs Playwright Test behind c.
func (w worker) test(t *testing.T, c h.Command, option string) {
	const script = `cp -a "$0/." . && node node_modules/@playwright/test/cli.js test "$1"; code=$?; cp -a . "$0"; ` +
		`echo "exit $code"`
	disk, temp := h.TempDir(t), h.TempDir(t)
	c.Args = append(c.Args, "sh", "-c", `cd "$2" && `+script, w.kept, option, disk)
	c.Env = append(c.Env, "PLAYWRIGHT_BROWSERS_PATH="+w.browsers, "TMPDIR="+temp, "TZ=Asia/Tokyo")
	p := c.Isolated(disk, temp).Start(t)
	for tests := range 6 { // each wait has a patience of its own
		p.AwaitStdout(fmt.Sprintf(`\[%d/6\]|exit \d`, tests+1))
	}
	h.Contains(t, "output", p.Succeeds(), "exit 1")
	beforeSummary, _, _ := strings.Cut(p.Stderr(), "brokerctl: the job")
	h.Omits(t, "stderr", beforeSummary, "brokerctl:")
}

func (w worker) results(t *testing.T) map[string]string {
	var report struct {
		Suites []struct {
			Specs []struct {
				Title string
				Tests []struct{ Results []struct{ Status string } }
			}
		}
	}
	content, err := os.ReadFile(filepath.Join(w.kept, "report.json"))
	h.Check(t, err)
	h.Check(t, json.Unmarshal(content, &report))
	results := map[string]string{}
	for _, suite := range report.Suites {
		for _, spec := range suite.Specs {
			for _, result := range spec.Tests[0].Results {
				results[spec.Title] += result.Status
			}
		}
	}
	return results
}

// files describes each file of the results by what two runs have in common.
func (w worker) files(t *testing.T) map[string]string {
	root, files := filepath.Join(w.kept, "test-results"), map[string]string{}
	h.Check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = describe(t, filepath.Join(root, name))
		}
		return err
	}))
	return files
}

func describe(t *testing.T, path string) string {
	switch filepath.Ext(path) {
	case ".webm":
		args := []string{"-v", "error", "-show_entries", "stream=codec_name,width,height", "-of", "csv", path}
		return h.Command{Path: "ffprobe", Args: args}.Start(t).Succeeds()
	case ".zip":
		return describeTrace(t, path)
	}
	content, err := os.ReadFile(path)
	h.Check(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

// describeTrace tells which kinds of record a trace has.
func describeTrace(t *testing.T, path string) string {
	archive, err := zip.OpenReader(path)
	h.Check(t, err)
	defer archive.Close()
	var records []byte
	for _, file := range archive.File {
		if strings.HasSuffix(file.Name, ".trace") || strings.HasSuffix(file.Name, ".network") {
			content, err := fs.ReadFile(archive, file.Name)
			h.Check(t, err)
			records = append(records, content...)
		}
	}
	var kinds []string
	for _, kind := range []string{`"frame-snapshot"`, `"resource-snapshot"`, `"error"`} {
		if strings.Contains(string(records), `"type":`+kind) {
			kinds = append(kinds, kind)
		}
	}
	h.Contains(t, path, strings.Join(kinds, " "), "frame-snapshot", "resource-snapshot")
	return strings.Join(kinds, " ")
}
