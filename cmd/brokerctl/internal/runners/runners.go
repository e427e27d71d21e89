// Package runners follows a command's tests with no change to its project. A runner appends a line to one file for each
// step of a test, which docs/jobs.md describes. This package has the scripts that do so for Playwright Test and pytest.
// It also reads the JUnit files of other runners.
package runners

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed scripts
var scripts embed.FS

const (
	// FileVariable names the file.
	FileVariable = "BROKER_TESTS_FILE"
	// ReporterVariable names one more reporter for Playwright Test to load.
	ReporterVariable = "PW_TEST_REPORTER"

	// Playwright does not compile what is in node_modules.
	folderName   = "node_modules/brokerctl"
	reporterPath = folderName + "/playwright/reporter.js"
)

// Install writes the scripts into a private folder, and returns the variables that load them.
func Install(parent string) (variables []string, err error) {
	files, err := fs.Sub(scripts, "scripts")
	if err != nil {
		return nil, err
	}
	// pytest finds a plugin on its path by itself. Naming it would fail a command that sets another path.
	path := filepath.Join(parent, folderName, "pytest")
	if own := os.Getenv("PYTHONPATH"); own != "" {
		path = own + string(filepath.ListSeparator) + path
	}
	variables = []string{"PYTHONPATH=" + path}
	if !Displaces() {
		variables = append(variables, ReporterVariable+"="+filepath.Join(parent, reporterPath))
	}
	return variables, os.CopyFS(filepath.Join(parent, folderName), files)
}

// Displaces reports whether ReporterVariable already names a reporter, and not that of an outer `brokerctl run`.
func Displaces() bool {
	named := os.Getenv(ReporterVariable)
	return named != "" && !strings.HasSuffix(filepath.ToSlash(named), reporterPath)
}
