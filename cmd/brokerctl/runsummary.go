package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/wire/words"
)

// maxFindings is how many tests and contexts a summary names.
const maxFindings = 10

// summary is what `run` ends with.
type summary struct {
	headline string
	findings []finding
	more     int
	caveats  []string
	url      string
}

// finding is a test or a context that is worth a look.
type finding struct {
	name    string
	details []string
}

// conclude follows the job's end. Nothing here changes the exit code.
func (r *runner) conclude(ctx context.Context, broker *client.Client, job *v1.Job) {
	if job.GetMessage() != "" {
		r.app.say("%s", job.GetMessage())
	}
	asking, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	var kept []*v1.Evidence
	var tests *v1.ListTestsResponse
	var evidenceErr, testsErr error
	if r.recorded.Load() {
		kept, evidenceErr = broker.FindEvidence(asking, job.GetId(), "")
	}
	if troubled := job.GetTests().GetFailed() + job.GetTests().GetFlaky(); troubled > 0 {
		request := &v1.ListTestsRequest{JobId: job.GetId(), PageSize: min(troubled, maxFindings)}
		tests, testsErr = broker.Jobs().ListTests(asking, request)
	}
	if err := cmp.Or(evidenceErr, testsErr); err != nil {
		r.app.say("cannot list the job's tests and evidence: %v", err)
	}

	s := summarize(job, tests.GetTests(), kept, r.evidence.fetch(ctx, broker, kept))
	s.url, s.caveats = r.job.URL(), r.caveats.all()
	uneventful := job.GetExitCode() == 0 && words.TestCounts(job.GetTests()) == "" && len(kept) == 0
	if (uneventful || s.url == "" && len(s.findings) == 0) && len(s.caveats) == 0 {
		return
	}
	for _, line := range s.lines() {
		r.app.say("%s", line)
	}
	if err := s.appendTo(os.Getenv("GITHUB_STEP_SUMMARY")); err != nil {
		r.app.say("cannot write the step summary: %v", err)
	}
}

func summarize(job *v1.Job, tests []*v1.Test, kept []*v1.Evidence, folders map[string]string) summary {
	s := summary{headline: "the job passed"}
	if job.GetExitCode() != 0 {
		s.headline = fmt.Sprint("the job failed with exit code ", job.GetExitCode())
	} else if job.GetTests().GetFailed() > 0 {
		s.headline = "the job ended with exit code 0"
	}
	if counts := words.TestCounts(job.GetTests()); counts != "" {
		s.headline += ": " + counts
	}
	add := func(name string, attempt *v1.TestAttempt) {
		f := finding{name: name}
		if first, _, _ := strings.Cut(attempt.GetError(), "\n"); first != "" {
			f.details = append(f.details, fmt.Sprintf("%.300s", first))
		}
		if line := attempt.GetFailedLine(); line != "" {
			f.details = append(f.details, "at "+line)
		}
		if pageError := attempt.GetPageError(); pageError != "" {
			f.details = append(f.details, "in the browser: "+pageError)
		}
		if id := attempt.GetEvidenceId(); id != "" {
			f.details = append(f.details, "evidence: "+cmp.Or(folders[id], "brokerctl evidence get "+id))
		}
		s.findings = append(s.findings, f)
	}
	for _, test := range tests {
		add(words.Outcome(test.GetOutcome())+": "+testName(test.GetTitle(), test.GetFile()), words.Telling(test))
	}
	for _, withErrors := range []bool{true, false} {
		for _, piece := range kept {
			if piece.GetAttempt() == nil && withErrors == (piece.GetPageError() != "") {
				add("a context at "+cmp.Or(piece.GetPageUrl(), "about:blank"),
					&v1.TestAttempt{PageError: piece.GetPageError(), EvidenceId: piece.GetId()})
			}
		}
	}
	unlisted := max(0, int(job.GetTests().GetFailed()+job.GetTests().GetFlaky())-len(tests))
	s.more = unlisted + max(0, len(s.findings)-maxFindings)
	s.findings = s.findings[:min(len(s.findings), maxFindings)]
	return s
}

func (s summary) lines() []string {
	lines := []string{s.headline}
	for _, f := range s.findings {
		lines = append(lines, "  "+f.name)
		for _, detail := range f.details {
			lines = append(lines, "      "+detail)
		}
	}
	if s.more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", s.more))
	}
	for _, text := range s.caveats {
		lines = append(lines, "  caveat: "+text)
	}
	if s.url != "" {
		lines = append(lines, "see "+s.url)
	}
	return lines
}

var markup = regexp.MustCompile(`[[:punct:]]`)

// inMarkdown keeps a text from becoming a link, an image, a tag or a second line.
func inMarkdown(text string) string { return markup.ReplaceAllString(printable.Line(text), `\$0`) }

// appendTo adds the summary to a Markdown file, if there is a path.
func (s summary) appendTo(path string) error {
	if path == "" {
		return nil
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n### Browser Broker: %s\n\n", s.headline)
	for _, f := range s.findings {
		fmt.Fprintf(&text, "- %s\n", inMarkdown(f.name))
		for _, detail := range f.details {
			fmt.Fprintf(&text, "  - %s\n", inMarkdown(strings.TrimSpace(detail)))
		}
	}
	if s.more > 0 {
		fmt.Fprintf(&text, "- and %d more\n", s.more)
	}
	for _, caveat := range s.caveats {
		fmt.Fprintf(&text, "- caveat: %s\n", inMarkdown(caveat))
	}
	if link, err := url.Parse(s.url); err == nil && s.url != "" {
		link.RawQuery = "" // a summary is published, and a broker's key is secret
		fmt.Fprintf(&text, "\n[Open the job](<%s>)\n", link)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) //nolint:gosec // the CI system names it
	if err != nil {
		return err
	}
	_, err = file.WriteString(text.String())
	return errors.Join(err, file.Close())
}
