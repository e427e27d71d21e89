package activity

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// maxFailure bounds FirstFailure, in characters.
const maxFailure = 300

// FirstFailure is the first error that was logged or the first request that failed, in one line, if there is either.
func (l Log) FirstFailure() string {
	text, at := "", time.Time{}
	if i := slices.IndexFunc(l.Requests, Request.failed); i >= 0 {
		r := l.Requests[i]
		status := strings.TrimSpace(fmt.Sprint(r.Response.Status, " ", http.StatusText(r.Response.Status)))
		if r.Response.Status < http.StatusBadRequest {
			status = r.Error
		}
		text, at = fmt.Sprintf("%s %.200s: %s", r.Method, r.URL, status), r.Time
	}
	if i := slices.IndexFunc(l.Console, Line.isError); i >= 0 && (text == "" || l.Console[i].Time.Before(at)) {
		text, _, _ = strings.Cut(cmp.Or(l.Console[i].Text, l.Console[i].Kind), "\n")
	}
	return fmt.Sprintf("%.*s", maxFailure, text)
}

// failed is false for a request that its page gave up, and for the icon that a browser asks for by itself.
func (r Request) failed() bool {
	bad := r.Response.Status >= http.StatusBadRequest || r.Error != "" && r.Error != "net::ERR_ABORTED"
	return bad && !strings.HasSuffix(r.URL, "/favicon.ico")
}

// isError leaves the browser's complaints about requests to the requests, which tell more.
func (l Line) isError() bool {
	return slices.Contains([]string{"error", "exception", "assert"}, l.Kind) && !strings.HasPrefix(l.Text, "Failed to load resource")
}
