package evidence

import (
	"fmt"
	"io"
	"strings"

	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
)

const timeLayout = "2006-01-02T15:04:05.000Z"

// writeLines writes a log that is safe to print. A message's further lines are indented, so none can pass for an entry.
func writeLines(w io.Writer, lines []activity.Line) error {
	for _, line := range lines {
		rows := strings.Split(line.Text, "\n")
		if line.Source != "" {
			rows[0] += "  (" + line.Source + ")"
		}
		for i, row := range rows {
			rows[i] = printable.Line(row)
		}
		head := fmt.Sprintf("%s %s %s", line.Time.UTC().Format(timeLayout), pageName(line.Page), line.Kind)
		if _, err := fmt.Fprintln(w, strings.TrimSpace(head+" "+strings.Join(rows, "\n    "))); err != nil {
			return err
		}
	}
	return nil
}

func pageName(page activity.Origin) string {
	if page.Number == 0 {
		return "lease"
	}
	return fmt.Sprint("page-", page.Number)
}
