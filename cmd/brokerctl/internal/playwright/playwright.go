// Package playwright follows the tests of Playwright Test with no change to a project. It adds a reporter, which also has
// each worker mark its tests for the broker's evidence.
package playwright

import (
	"context"
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/linefile"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

//go:embed scripts
var scripts embed.FS

// Variable names one more reporter for Playwright Test to load.
const Variable = "PW_TEST_REPORTER"

const (
	// Playwright does not compile what is in node_modules.
	folderName   = "node_modules/brokerctl"
	reporterName = "reporter.js"
	attemptsName = "attempts.jsonl"
	readInterval = 250 * time.Millisecond
)

// Reporter is the reporter of one command.
type Reporter struct{ dir string }

// Install writes the scripts into a private folder.
func Install(parent string) (*Reporter, error) {
	r := &Reporter{filepath.Join(parent, folderName)}
	files, err := fs.Sub(scripts, "scripts")
	if err != nil {
		return nil, err
	}
	return r, os.CopyFS(r.dir, files)
}

// Path is the value for Variable.
func (r *Reporter) Path() string { return filepath.Join(r.dir, reporterName) }

// Displaces reports whether Variable already names a reporter, and not that of an outer `brokerctl run`.
func Displaces() bool {
	named := os.Getenv(Variable)
	return named != "" && !strings.HasSuffix(named, filepath.Join(folderName, reporterName))
}

// Loaded reports whether Playwright Test has begun, which is before it launches any browser.
func (r *Reporter) Loaded() bool {
	_, err := os.Stat(filepath.Join(r.dir, attemptsName))
	return err == nil
}

// Follow passes on each attempt that ends, until ctx has ended and all are read.
func (r *Reporter) Follow(ctx context.Context, report func(*v1.TestAttempt)) {
	var offset int64
	for more := true; more; {
		more = wait.For(ctx, readInterval)
		offset = linefile.Read(filepath.Join(r.dir, attemptsName), offset, func(line []byte) {
			if attempt := new(v1.TestAttempt); protojson.Unmarshal(line, attempt) == nil {
				report(attempt)
			}
		})
	}
}
