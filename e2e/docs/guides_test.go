package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// varying matches what differs from run to run: ids, numbers and the widths of columns.
var varying = strings.NewReplacer("ID", `\S+`, `\.\.\.`, ".*", " ", `\s+`)

// TestGuides types each guide's commands into one shell, and wants the lines that the guide shows, in their order.
func TestGuides(t *testing.T) {
	for _, guide := range h.Entries(h.Path(t, "docs/guides")) {
		t.Run(filepath.Base(guide), func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile(guide)
			h.Check(t, err)
			script, shown := session(string(page))
			dir := h.TempDir(t)
			h.Check(t, os.CopyFS(dir+"/examples/shop", os.DirFS(h.Path(t, "examples/shop"))))
			h.Check(t, os.Symlink(h.Path(t, "node_modules"), dir+"/node_modules"))
			output := h.Command{Path: "bash", Args: []string{"-c", script}, Dir: dir, Env: []string{
				"HOME=" + dir, "XDG_STATE_HOME=", "NO_COLOR=1", "npm_config_update_notifier=false",
				"PATH=" + filepath.Dir(h.Binary(t, "broker")) + ":" + os.Getenv("PATH"),
			}}.Isolated().Start(t).Succeeds()

			for _, line := range shown {
				pattern := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
				pattern = regexp.MustCompile(`\b[a-z2-7]{12}\b`).ReplaceAllLiteralString(pattern, "ID")
				pattern = regexp.MustCompile(`\d+(\\\.\d+)?m?s\b`).ReplaceAllLiteralString(pattern, "ID")
				found := regexp.MustCompile(varying.Replace(pattern)).FindStringIndex(output)
				if found == nil {
					t.Fatalf("the guide shows %q, which is not in the rest of the output:\n%s", line, output)
				}
				output = output[found[1]:]
			}
		})
	}
}

// session is the script of a page's console blocks, and the output that they show.
func session(page string) (script string, shown []string) {
	script = "exec 2>&1; trap 'kill $(jobs -p) 2>/dev/null; wait; exit 0' EXIT\n"
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if block[1] != "console" {
			continue
		}
		for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
			if command, typed := strings.CutPrefix(line, "$ "); typed {
				script += command
			} else if strings.Trim(line, ". \n") != "" {
				shown = append(shown, line)
			}
		}
	}
	return script, shown
}
