package runners

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

func reportOf(t *testing.T, content string) string {
	dir := t.TempDir()
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("earlier.xml", `<testcase name="of an earlier run"/>`)
	files := WatchJUnit([]string{filepath.Join(dir, "**", "*.xml")})
	write("report.xml", content)
	var lines []string
	files.Report(func(a *v1.TestAttempt) {
		outcome := strings.TrimPrefix(a.GetOutcome().String(), "TEST_OUTCOME_")
		took := a.GetEndTime().AsTime().Sub(a.GetStartTime().AsTime())
		lines = append(lines, fmt.Sprintf("%s %d %s %s %q", a.GetTitle(), a.GetNumber(), outcome, took, a.GetError()))
	}, func(warning string) { lines = append(lines, strings.ReplaceAll(warning, dir+"/", "")) })
	return strings.Join(lines, "|")
}

func TestJUnitAsRunnersWriteIt(t *testing.T) {
	const plain = `<testsuites><testsuite><testcase name="café" time="1.5"/></testsuite></testsuites>`
	const passed = `café 1 PASSED 1.5s ""`
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().
		String(`<?xml version="1.0" encoding="UTF-16"?>` + plain)
	for name, c := range map[string][2]string{
		"plain":             {plain, passed},
		"a byte order mark": {"\ufeff" + plain + "\r\n", passed},
		"UTF-16":            {wide, passed},
		"Latin-1":           {`<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.Replace(plain, "é", "\xe9", 1), passed},
		"a decimal comma":   {strings.Replace(plain, "1.5", "1,5", 1), passed},
		"colours": {
			"<testcase classname='Cart' name='pays'><failure message='no'>\x1b[31mno\x1b[0m stock</failure></testcase>",
			`Cart › pays 1 FAILED 0s "no stock"`,
		},
		"a skip": {`<testcase name="a"><skipped message="later"/></testcase>`, `a 1 SKIPPED 0s "later"`},
		"Maven's retries": {
			`<testcase name="a"><flakyFailure message="once"/></testcase>`, `a 1 FAILED 0s "once"|a 2 PASSED 0s ""`,
		},
		"two tests of one name": {`<testcase name="a"/><testcase name="a"/>`, `a 1 PASSED 0s ""|a 1 PASSED 0s ""`},
		"no JUnit":              {`<html></html>`, "--junit: the rest of report.xml is left out: it has no testcase"},
		"cut short": {
			`<testsuite><testcase name="a"/><testcase na`,
			`a 1 PASSED 0s ""|--junit: the rest of report.xml is left out: XML syntax error on line 1: unexpected EOF`,
		},
	} {
		if got := reportOf(t, c[0]); got != c[1] {
			t.Errorf("%s: got %s, want %s", name, got, c[1])
		}
	}
}
