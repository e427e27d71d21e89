package runners

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/smallfile"
)

// maxJUnitBytes bounds one file. Runners put their tests' output there too.
const maxJUnitBytes = 256 << 20

// JUnit is the result files of one command.
type JUnit struct {
	patterns []string
	earlier  map[string]time.Time // the files that an earlier run has left
	began    time.Time
}

// CheckPattern refuses one that no file could match.
func CheckPattern(pattern string) error {
	if pattern == "" || !doublestar.ValidatePathPattern(pattern) {
		return errors.New("want a pattern such as 'reports/**/*.xml'")
	}
	return nil
}

// WatchJUnit comes before the command starts.
func WatchJUnit(patterns []string) *JUnit {
	j := &JUnit{patterns: patterns, began: time.Now()}
	j.earlier = j.files()
	return j
}

func (j *JUnit) files() map[string]time.Time {
	found := map[string]time.Time{}
	for _, pattern := range j.patterns {
		paths, _ := doublestar.FilepathGlob(pattern, doublestar.WithNoFollow()) // CheckPattern has seen it
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				found[path] = info.ModTime()
			}
		}
	}
	return found
}

// Report tells of each attempt in the files that the command has written.
func (j *JUnit) Report(report func(*v1.TestAttempt), warn func(text string)) {
	files := j.files()
	maps.DeleteFunc(files, func(path string, changed time.Time) bool { return changed.Equal(j.earlier[path]) })
	if len(files) == 0 && len(j.patterns) > 0 {
		warn("--junit: the command wrote no file that matches " + strings.Join(j.patterns, " or "))
	}
	for i, path := range slices.Sorted(maps.Keys(files)) {
		reader := junitReader{report: report, prefix: fmt.Sprint("junit-", i, "-"), clock: j.began}
		if err := reader.read(path); err != nil {
			warn(fmt.Sprintf("--junit: the rest of %s is left out: %v", path, err))
		}
	}
}

// junitCase is a testcase element.
type junitCase struct {
	Name   string `xml:"name,attr"`
	Class  string `xml:"classname,attr"`
	File   string `xml:"file,attr"`
	Line   string `xml:"line,attr"`
	Time   string `xml:"time,attr"`
	Status string `xml:"status,attr"`
	// Notes are its failure, error or skipped, and the earlier attempts that Maven lists.
	Notes []junitNote `xml:",any"`
}

type junitNote struct {
	XMLName xml.Name
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
	Stack   string `xml:"stackTrace"`
}

func (n junitNote) String() string {
	text := strings.TrimSpace(n.Text + n.Stack)
	if strings.HasPrefix(text, strings.TrimSpace(n.Message)) {
		return text
	}
	return strings.TrimSpace(n.Message + "\n" + text)
}

// junitTest is the last test of a name.
type junitTest struct {
	id       string
	attempts int32
	failed   bool
}

type junitReader struct {
	report func(*v1.TestAttempt)
	prefix string
	clock  time.Time // the files have only durations, so the tests are laid end to end
	tests  map[string]*junitTest
	count  int
}

// read takes testcase elements at any depth.
func (j *junitReader) read(path string) error {
	j.tests = map[string]*junitTest{}
	content, err := smallfile.Read(path, maxJUnitBytes)
	if err != nil {
		return err
	}
	text := transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(transform.Nop))
	decoder := xml.NewDecoder(withoutEscapes(text))
	decoder.Strict = false
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf") { // its mark has told
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	for suiteFile := ""; ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && j.count == 0:
			return errors.New("it has no testcase")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		switch element, _ := token.(xml.StartElement); element.Name.Local {
		case "testsuite":
			if i := slices.IndexFunc(element.Attr, func(a xml.Attr) bool { return a.Name.Local == "file" }); i >= 0 {
				suiteFile = element.Attr[i].Value
			}
		case "testcase":
			c := junitCase{File: suiteFile}
			if err := decoder.DecodeElement(&c, &element); err != nil {
				return err
			}
			j.add(c)
		}
	}
}

// colours matches what runners copy from a terminal, and XML forbids.
var colours = regexp.MustCompile(`(\x1b|&#x0*1[bB];|&#27;)\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f]`)

func withoutEscapes(text io.Reader) io.Reader {
	content, _ := io.ReadAll(text) // it is in memory
	return bytes.NewReader(colours.ReplaceAll(content, nil))
}

func (j *junitReader) add(c junitCase) {
	title := strings.TrimSpace(cmp.Or(c.Name, "(no title)"))
	if class := strings.TrimSpace(c.Class); class != "" && !strings.Contains(title, class) {
		title = class + " › " + title
	}
	if c.File != "" && c.Line != "" {
		c.File += ":" + c.Line
	}
	// Gradle and gotestsum list a test again when they repeat it. A name that comes again after a pass is another test's.
	j.count++
	test := j.tests[c.File+title]
	if test == nil || !test.failed {
		test = &junitTest{id: fmt.Sprint(j.prefix, j.count)}
		j.tests[c.File+title] = test
	}
	attempt := func(outcome v1.TestOutcome, why string, seconds float64) {
		test.attempts, test.failed = test.attempts+1, outcome == v1.TestOutcome_TEST_OUTCOME_FAILED
		began := timestamppb.New(j.clock)
		j.clock = j.clock.Add(time.Duration(seconds * float64(time.Second)))
		j.report(&v1.TestAttempt{
			TestId: test.id, Title: clip(title, maxNameBytes), File: clip(c.File, maxNameBytes), Number: test.attempts,
			Outcome: outcome, Error: clip(why, maxErrorBytes), StartTime: began, EndTime: timestamppb.New(j.clock),
		})
	}

	outcome, why := v1.TestOutcome_TEST_OUTCOME_PASSED, ""
	if slices.Contains([]string{"notrun", "disabled", "skipped"}, c.Status) {
		outcome = v1.TestOutcome_TEST_OUTCOME_SKIPPED
	}
	for _, note := range c.Notes {
		switch name := note.XMLName.Local; {
		case name == "failure" || name == "error":
			outcome, why = v1.TestOutcome_TEST_OUTCOME_FAILED, strings.TrimSpace(why+"\n\n"+note.String())
		case name == "skipped" && outcome != v1.TestOutcome_TEST_OUTCOME_FAILED:
			outcome, why = v1.TestOutcome_TEST_OUTCOME_SKIPPED, note.String()
		case slices.Contains([]string{"flakyFailure", "flakyError", "rerunFailure", "rerunError"}, name):
			attempt(v1.TestOutcome_TEST_OUTCOME_FAILED, note.String(), 0)
		}
	}
	attempt(outcome, why, secondsIn(c.Time))
}

// secondsIn also reads 1,234.5 and 0,5, as Java writes them in some countries.
func secondsIn(text string) float64 {
	comma := "."
	if strings.Contains(text, ".") {
		comma = ""
	}
	const week = 7 * 24 * 3600
	seconds, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", comma), 64)
	if seconds > 0 && seconds < week {
		return seconds
	}
	return 0
}
