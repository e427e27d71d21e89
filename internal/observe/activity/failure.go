package activity

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// maxFailure bounds LikelyCause, in characters.
const maxFailure = 300

// How well each kind of trouble explains a test's failure.
const (
	noTrouble     = iota
	missingDecor  // such as an image or a font
	loggedError   // pages log many that do no harm
	refusedAnswer // a 4xx, which a page may expect
	brokenScript
	brokenServer
)

// LikelyCause is the error or failed request that best explains a failure, in one line. Of equal ones it is the first.
func (l Log) LikelyCause() string {
	text, best, at := "", noTrouble, time.Time{}
	offer := func(weight int, when time.Time, describe func() string) {
		if weight > best || weight == best && when.Before(at) {
			text, best, at = describe(), weight, when
		}
	}
	for _, request := range l.Requests {
		offer(request.trouble(), request.Time, request.describe)
	}
	for _, line := range l.Console {
		offer(line.trouble(), line.Time, func() string { return cmp.Or(line.Text, line.Kind) })
	}
	text, _, _ = strings.Cut(text, "\n")
	return fmt.Sprintf("%.*s", maxFailure, text)
}

func (r Request) describe() string {
	status := strings.TrimSpace(fmt.Sprint(r.Response.Status, " ", http.StatusText(r.Response.Status)))
	if r.Response.Status < http.StatusBadRequest {
		status = r.Error
	}
	return fmt.Sprintf("%s %.200s: %s", r.Method, r.URL, status)
}

func (r Request) trouble() int {
	switch {
	case !r.failed():
		return noTrouble
	case slices.Contains(strings.Fields("Image Font Media Manifest Ping Prefetch TextTrack CSPViolationReport"), r.Type):
		return missingDecor
	case r.Type == "Script" || r.Type == "Stylesheet":
		return brokenScript
	case r.Response.Status/100 == 4:
		return refusedAnswer
	}
	return brokenServer
}

// failed is false for a request that its page gave up, and for the icon that a browser asks for by itself.
func (r Request) failed() bool {
	bad := r.Response.Status >= http.StatusBadRequest || r.Error != "" && r.Error != "net::ERR_ABORTED"
	return bad && !strings.HasSuffix(r.URL, "/favicon.ico")
}

// trouble leaves the browser's complaints about requests to the requests, which tell more.
func (l Line) trouble() int {
	switch {
	case l.Kind == "exception":
		return brokenScript
	case (l.Kind == "error" || l.Kind == "assert") && !strings.HasPrefix(l.Text, "Failed to load resource"):
		return loggedError
	}
	return noTrouble
}
