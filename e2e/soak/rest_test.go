//go:build soak

package soak_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// watchableBrowser also opens a debugging port, on which the test asks the browser itself for its contexts.
func watchableBrowser(t *testing.T) string {
	t.Helper()
	path := filepath.Join(h.TempDir(t), "browser")
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' --remote-debugging-port=0 \"$@\"\n", testbrowser.HeadlessShell(t))
	h.Check(t, os.WriteFile(path, []byte(script), 0o700))
	return path
}

// state is what a broker has when no lease is running.
type state struct {
	contexts, profiles, files           int
	processes, goroutines, descriptors  int
	residentMegabytes, browserMegabytes int
}

// atRest waits until the broker has no more than it needs, or than it had at first.
func (s *soak) atRest(first *state) (now state) {
	s.broker.AwaitLeases(s, 0)
	h.Eventually(s, "the broker to come to rest", func() error {
		before := now
		if now = s.measure(); now.contexts != browsers*warmContexts || now.profiles != browsers || now.files > 0 {
			return fmt.Errorf("it has %+v", now)
		}
		if now.processes != before.processes || now.goroutines != before.goroutines || now.descriptors != before.descriptors {
			return errors.New("it is still changing")
		}
		// A browser starts some helpers on demand, and the runtime keeps a few pipes for copying between sockets.
		if first != nil && (now.processes > first.processes+browsers || now.goroutines > first.goroutines ||
			now.descriptors > first.descriptors || now.residentMegabytes > first.residentMegabytes+memorySlack) {
			return fmt.Errorf("it has %+v, and at first had %+v", now, *first)
		}
		return nil
	})
	s.Logf("at rest: %+v", now)
	return now
}

// memorySlack, in megabytes, covers the bounded memory of recent ends, which grows to 10,000 entries.
const memorySlack = 10

func (s *soak) measure() (now state) {
	_, metrics := h.Get(s.broker.URL("/metrics"))
	read := func(name string) int {
		value, _ := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindStringSubmatch(metrics)[1], 64)
		return int(value)
	}
	now.goroutines, now.descriptors = read("go_goroutines"), read("process_open_fds")
	now.residentMegabytes = read("process_resident_memory_bytes") / 1e6
	now.browserMegabytes = read("browserbroker_browser_memory_bytes") / 1e6
	now.processes = len(s.broker.Descendants())
	_ = filepath.WalkDir(s.broker.Options.StateDir, func(path string, entry fs.DirEntry, _ error) error {
		if port, err := os.ReadFile(filepath.Join(path, "DevToolsActivePort")); err == nil {
			now.profiles++
			now.contexts += s.contextsAt(strings.Fields(string(port)))
			return filepath.SkipDir
		}
		isRecord := filepath.Base(filepath.Dir(path)) == "usage" // which is meant to stay
		if entry != nil && !entry.IsDir() && !strings.HasSuffix(path, "lock") && !isRecord {
			now.files++
		}
		return nil
	})
	return now
}

func (s *soak) contextsAt(portAndPath []string) int {
	b, err := dial(s.Context(), "ws://127.0.0.1:"+strings.Join(portAndPath, ""))
	if err != nil {
		return 0 // it is closing, and so the count of profiles is wrong too
	}
	defer b.close()
	var listed struct{ BrowserContextIDs []string }
	_ = b.Call(s.Context(), "Target.getBrowserContexts", nil, &listed)
	return len(listed.BrowserContextIDs)
}
