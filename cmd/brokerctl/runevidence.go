package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// runEvidence is the evidence of one `brokerctl run`. A command that fails releases its leases like one that succeeds,
// so the broker keeps what no test has claimed until it is told the exit code.
type runEvidence struct {
	leaser *leaser
	dir    string
	// byDefault says that the user has left the mode open, so that leases are recorded if the runner marks its tests.
	byDefault bool
}

func newRunEvidence(cmd *cobra.Command, l *leaser) *runEvidence {
	e := &runEvidence{leaser: l}
	cmd.Flags().StringVar(&e.dir, "evidence-dir", "",
		"the `folder` into which to fetch the evidence that is kept; it implies --evidence on-failure")
	_ = cmd.MarkFlagDirname("evidence-dir")
	cmd.Flags().Lookup("evidence").Usage = "`when` to keep the pages' console, requests and last screenshots: off, " +
		"on-failure or always (default: on-failure for Playwright Test and pytest, and otherwise off)"
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return e.prepare(cmd.Flags().Changed("evidence")) }
	return e
}

// prepare finds mistakes before the command runs, and not when it has failed.
func (e *runEvidence) prepare(modeGiven bool) error {
	options := e.leaser.request.Options.Evidence
	needed := e.dir != "" || options.Video || options.Bodies
	if needed && !modeGiven {
		options.Mode = client.EvidenceOnFailure
	}
	options.AwaitExitCode = options.Mode != client.EvidenceOff
	e.byDefault = !modeGiven && !needed && !e.leaser.request.Options.Borrow // the owner's pages are not recorded unasked
	if needed && options.Mode == client.EvidenceOff {
		return errors.New("--evidence-dir, --evidence-bodies and --video need --evidence on-failure or --evidence always")
	}
	if e.dir != "" {
		if err := os.MkdirAll(e.dir, 0o700); err != nil {
			return fmt.Errorf("--evidence-dir: %w", err)
		}
	}
	return nil
}

// fetch copies a job's evidence into the folder, if there is one, and returns where each piece is, by id.
func (e *runEvidence) fetch(ctx context.Context, broker *client.Client, kept []*v1.Evidence) map[string]string {
	if e.dir == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	folders, taken := map[string]string{}, map[string]int{}
	for _, piece := range slices.Backward(kept) {
		name := folderName(piece)
		key := strings.ToLower(name) // as some file systems compare names
		taken[key]++
		if taken[key] > 1 {
			name = fmt.Sprint(name, ".", taken[key])
		}
		dir := filepath.Join(e.dir, name)
		removeCaptures(dir)
		if _, err := broker.FetchEvidence(ctx, piece.GetId(), dir); errors.Is(err, client.ErrUnreachable) {
			e.leaser.app.say("the rest of the evidence stays on the broker: %v", err)
			break
		} else if err != nil {
			e.leaser.app.say("no evidence of %s: %v", piece.GetId(), err)
			continue
		}
		folders[piece.GetId()] = dir
	}
	return folders
}

var notInNames = regexp.MustCompile(`[^\pL\pN]+`)

// folderName is safe on any system, whatever a test is called. Contexts with errors sort before all else.
func folderName(piece *v1.Evidence) string {
	attempt := piece.GetAttempt()
	if attempt == nil && piece.GetPageError() != "" {
		return "0-errors-" + filepath.Base(piece.GetId())
	} else if attempt == nil {
		return filepath.Base(piece.GetId())
	}
	file, _, _ := strings.Cut(path.Base(attempt.GetFile()), ".")
	words := func(text string, bytes int) string {
		text = notInNames.ReplaceAllString(text, "-")
		return strings.ToValidUTF8(text[max(0, len(text)-bytes):], "") // a title's end tells most
	}
	name := strings.Trim(words(words(file, 30)+"-"+words(attempt.GetTitle(), 90), 121), "-")
	return fmt.Sprint(cmp.Or(name, "test"), "-attempt-", max(1, attempt.GetNumber()))
}

var captureName = regexp.MustCompile(`^(page-\d+\.jpg|video(-\d+)?\.webm)$`)

// removeCaptures keeps those of an earlier run of the same test from passing for this one's.
func removeCaptures(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if captureName.MatchString(entry.Name()) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
