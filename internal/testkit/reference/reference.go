// Package reference keeps the generated parts of the docs equal to the code.
package reference

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// Check fails unless a page has this text between its two markers. With UPDATE_DOCS set, it puts the text there.
func Check(t *testing.T, path, text string) {
	t.Helper()
	const begin, end = "<!-- make generate -->\n", "<!-- end -->\n"
	page, err := os.ReadFile(path)
	before, rest, _ := strings.Cut(string(page), begin)
	present, after, found := strings.Cut(rest, end)
	switch {
	case err != nil || !found:
		t.Fatalf("%s has no generated part: %v", path, err)
	case os.Getenv("UPDATE_DOCS") != "":
		if err := os.WriteFile(path, []byte(before+begin+text+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	case present != text:
		t.Errorf("%s is out of date. Run: make generate", path)
	}
}

// code matches what the help shows as plain text, and Markdown would change.
var code = regexp.MustCompile(`--[a-z][a-z-]*(=\w+)?|\*\.\w+|\w+(\(s\))?://[\w./]*\w|unix:///\w+`)

var goTypes = regexp.MustCompile(`^(u?int\d*|string\w*)$`)

// Sentence makes one of a line of help.
func Sentence(help string) string {
	help = code.ReplaceAllString(help, "`$0`")
	return strings.ToUpper(help[:1]) + strings.TrimSuffix(help[1:], ".") + "."
}

// Flags is a list of those that are shown in the help.
func Flags(flags []*pflag.Flag) string {
	var list strings.Builder
	for _, flag := range flags {
		if flag.Hidden || flag.Name == "help" || flag.Name == "version" {
			continue
		}
		value, help := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "[]", "0", "0s", "false"}, flag.DefValue) {
			help += " (default: `" + flag.DefValue + "`)"
		}
		name := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(goTypes.ReplaceAllString(value, "value")))
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		fmt.Fprintf(&list, "- `%s`: %s\n", name, Sentence(help))
	}
	return list.String()
}
