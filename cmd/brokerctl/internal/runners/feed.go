package runners

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/linefile"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/marks"
)

// readInterval is how soon a line is read if no command to a browser follows it.
const readInterval = 50 * time.Millisecond

// line is one of the file's.
type line struct {
	marks.Mark
	// Worker is the value of standin.WorkerVariable with which the test's browsers were launched. Empty means all.
	Worker string `json:"worker"`
	// Seconds is how long the attempt took.
	Seconds    float64 `json:"seconds"`
	FailedLine string  `json:"failedLine"`
	// Verdict is the runner's own word for the test so far, where it has one.
	Verdict string `json:"verdict"`
	// Shard, on a line of its own, is the part of a suite that the command runs.
	Shard string `json:"shard"`
}

// Job hears of the tests. A client.Job is one.
type Job interface {
	Report(attempt *v1.TestAttempt)
	SetShard(shard string)
}

// Feed reads the file. It tells the job of each attempt, and gives each lease the marks of its worker.
type Feed struct {
	file       *os.File
	job        Job
	warn       func(text string)
	playwright atomic.Bool
	offset     atomic.Int64 // changed under mu

	mu        sync.Mutex
	listeners map[*Listener]struct{}
	running   map[string]*attempt    // by worker
	numbers   map[string]int32       // of each test's last attempt, where the runner does not count
	errors    map[attemptKey]secrecy // of failed attempts that their runner has yet to report
}

type attemptKey struct {
	id     string
	number int32
}

// attempt is one that has begun.
type attempt struct {
	line
	began  time.Time
	leases int // that its worker has had during it
}

// secrecy says how much of an error may be told. It may quote what was typed, which only the lease can mask.
type secrecy int

const (
	wholeError secrecy = iota // the test had no browser
	firstLine
	leftToLease
)

// OpenFeed makes the file in a private folder.
func OpenFeed(dir string, job Job, warn func(string)) (*Feed, error) {
	file, err := os.OpenFile(filepath.Join(dir, "tests.jsonl"), os.O_RDWR|os.O_CREATE, 0o600)
	return &Feed{
		file: file, job: job, warn: warn,
		listeners: map[*Listener]struct{}{}, running: map[string]*attempt{},
		numbers: map[string]int32{}, errors: map[attemptKey]secrecy{},
	}, err
}

// Variable is for the command's environment.
func (f *Feed) Variable() string { return FileVariable + "=" + f.file.Name() }

// Used reports whether a runner has written anything, as it does before it launches a browser.
func (f *Feed) Used() bool {
	f.read()
	return f.offset.Load() > 0
}

// SawPlaywright reports whether that runner was Playwright Test, whose reporter begins with a blank line.
func (f *Feed) SawPlaywright() bool { return f.playwright.Load() }

// Follow reads until ctx has ended and all is read.
func (f *Feed) Follow(ctx context.Context) {
	defer f.file.Close()
	for more := true; more; {
		more = wait.For(ctx, readInterval)
		f.read()
	}
}

// read costs one system call if there is nothing new.
func (f *Feed) read() {
	if n, _ := f.file.ReadAt(make([]byte, 1), f.offset.Load()); n == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.offset.Store(linefile.Read(f.file.Name(), f.offset.Load(), func(text []byte) {
		if len(bytes.TrimSpace(text)) == 0 {
			f.playwright.Store(true)
			return
		}
		if err := f.hear(bytes.TrimPrefix(text, []byte("\uFEFF"))); err != nil {
			f.warn(fmt.Sprintf("a line of $%s is left out: %v", FileVariable, err))
		}
	}))
}

func (f *Feed) hear(text []byte) error {
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		return err
	}
	if l.Shard != "" {
		f.job.SetShard(l.Shard)
		return nil
	}
	outcome, known := marks.Outcomes[l.Outcome]
	if !known && l.Outcome != interrupted || l.Title == "" {
		return errors.New("it needs a title, and one of the outcomes running, passing, passed, failed and skipped")
	}
	l.ID, l.Error = cmp.Or(l.ID, clip(l.File+" "+l.Title, maxNameBytes)), clip(l.Error, maxErrorBytes)
	l.Title, l.File = clip(l.Title, maxNameBytes), clip(l.File, maxNameBytes)

	current := f.running[l.Worker]
	if current == nil || current.ID != l.ID {
		current = &attempt{began: time.Now(), leases: len(f.listenersOf(l.Worker))}
	}
	isNew := current.Outcome == ""
	if l.Attempt == 0 && isNew { // the job and the lease must know it for the same
		f.numbers[l.ID]++
	}
	l.Attempt = cmp.Or(l.Attempt, f.numbers[l.ID])
	current.line, f.running[l.Worker] = l, current
	if l.Ended() {
		delete(f.running, l.Worker)
	}
	told := f.tellLeases(current)

	key := attemptKey{l.ID, l.Attempt}
	switch {
	case !l.Ended() && isNew:
		f.job.Report(&v1.TestAttempt{
			TestId: l.ID, Title: l.Title, File: l.File, Number: l.Attempt, StartTime: timestamppb.Now(),
		})
	case l.Ended() && l.Reported && outcome == v1.TestOutcome_TEST_OUTCOME_FAILED:
		f.errors[key] = told
	case l.Ended() && !l.Reported:
		f.job.Report(current.result(outcome, max(told, f.errors[key])))
		delete(f.errors, key)
	}
	return nil
}

// interrupted is the outcome of an attempt that its runner has stopped.
const interrupted = "interrupted"

func (a *attempt) result(outcome v1.TestOutcome, told secrecy) *v1.TestAttempt {
	now := time.Now()
	if a.Seconds > 0 {
		a.began = now.Add(-time.Duration(a.Seconds * float64(time.Second)))
	}
	result := &v1.TestAttempt{
		TestId: a.ID, Title: a.Title, File: a.File, Number: a.Attempt, Outcome: outcome, Error: a.Error,
		FailedLine: clip(a.FailedLine, maxNameBytes), StartTime: timestamppb.New(a.began), EndTime: timestamppb.New(now),
		Verdict: v1.TestOutcome(v1.TestOutcome_value["TEST_OUTCOME_"+strings.ToUpper(a.Verdict)]),
	}
	switch {
	case outcome != v1.TestOutcome_TEST_OUTCOME_FAILED:
	case told == firstLine:
		result.Error, _, _ = strings.Cut(a.Error, "\n")
	case told == leftToLease:
		result.Error = ""
	}
	return result
}

func (f *Feed) listenersOf(worker string) (found []*Listener) {
	for listener := range f.listeners {
		if worker == "" || worker == listener.worker {
			found = append(found, listener)
		}
	}
	return found
}

func (f *Feed) tellLeases(a *attempt) secrecy {
	listeners := f.listenersOf(a.Worker)
	for _, listener := range listeners {
		listener.add(a.mark())
	}
	switch {
	case slices.ContainsFunc(listeners, func(l *Listener) bool { return l.masks }):
		return leftToLease
	case a.leases > 0:
		return firstLine
	}
	return wholeError
}

func (a *attempt) mark() []byte {
	mark := a.Mark
	mark.Reported, mark.Alone = true, a.leases == 1
	text, _ := json.Marshal(mark) // strings cannot fail
	return text
}

// What a broker takes.
const maxNameBytes, maxErrorBytes = 1024, 4096

func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
