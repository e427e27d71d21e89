package evidence

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
)

// writeFile replaces a file in one step, so that a broker that is killed leaves no half of one.
func writeFile(dir, name string, write func(io.Writer) error) error {
	return privatefile.Fill(filepath.Join(dir, name), write)
}

func writeBytes(dir, name string, data []byte) error {
	return writeFile(dir, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func writeLog(dir string, log activity.Log, browser string) error {
	return errors.Join(
		writeFile(dir, "console.log", func(w io.Writer) error { return writeLines(w, log.Console) }),
		writeFile(dir, "events.log", func(w io.Writer) error { return writeLines(w, log.Events) }),
		writeFile(dir, "network.har", func(w io.Writer) error { return writeHAR(w, log, browser) }),
	)
}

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
