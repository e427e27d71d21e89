// Package activity follows what a lease's pages do: their console, their requests and the steps of their lives. It
// keeps the latest of each in memory, and gives nothing out before it is masked.
package activity

import (
	"slices"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/observe/mask"
)

// Log is what a lease has done, oldest first.
type Log struct {
	Pages    []Page
	Console  []Line
	Events   []Line
	Requests []Request
	Lost     Lost
	Titles   []Title // those that the caller gave to be masked with the rest

	cookies   []string // as NAME=VALUE, for the masker to learn
	passwords []string // likewise
	known     []string // the secrets of what has been taken
}

// Lost counts what a Log lacks for want of room.
type Lost struct {
	Console, Events, Requests int // the oldest
	Passwords                 int // that could not be masked
	Messages                  int // that the browser sent faster than they could be read
}

// Origin is the page that something came from, or zero for the lease. A shared or service worker has only a Context.
type Origin struct {
	Number  int // from 1, in the order of opening
	ID      string
	Context int // from 1, in the order in which they were first seen
}

// Page is a page that the lease has had.
type Page struct {
	Origin
	Opened time.Time
	URL    string // the last
}

// Title is what a page's tab shows.
type Title struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

// Masked knows the secrets that the title and the URL give away themselves, and the passwords of r, which may be nil.
func (t Title) Masked(r *Recorder) Title {
	log := Log{Titles: []Title{t}}
	if r != nil {
		log.passwords, _ = r.passwords.all()
	}
	return log.masked().Titles[0]
}

// Line is a console message, or a step in the life of a page or the lease.
type Line struct {
	Time   time.Time
	Page   Origin
	Kind   string // a level such as "error", or a step such as "navigated"
	Text   string
	Source string // URL:LINE
}

// Request is one request and its response. Each step of a redirect is one.
type Request struct {
	Time    time.Time
	Page    Origin
	Type    string // such as "Document" or "Fetch"
	Method  string
	URL     string
	Headers []Header
	Body    Body

	Response Response // its Status is 0 until there is one
	Error    string
	Done     bool
	Duration time.Duration
}

// Response is the answer to a Request.
type Response struct {
	Status      int
	StatusText  string
	Protocol    string
	MIMEType    string
	Headers     []Header
	Body        Body
	Transferred int64
	Timing      *Timing
}

// Timing is CDP's ResourceTiming: milliseconds since the request began, or -1.
type Timing struct {
	DNSStart, DNSEnd, ConnectStart, ConnectEnd, SSLStart, SSLEnd, SendStart, SendEnd, ReceiveHeadersEnd float64
}

// Header is one line of HTTP headers.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Body is the body of a request or a response.
type Body struct {
	Size    int64
	Data    string
	Missing string // why Data is empty although the lease keeps bodies
}

// Value returns the first header of a name.
func Value(headers []Header, name string) string {
	if i := slices.IndexFunc(headers, func(h Header) bool { return strings.EqualFold(h.Name, name) }); i >= 0 {
		return headers[i].Value
	}
	return ""
}

// masked returns a copy without secrets. It takes two passes, since a secret may be logged before it is sent.
func (l Log) masked() Log {
	var m mask.Masker
	m.AddPasswords(l.passwords)
	l.through(&m)
	m.AddKnown(l.known)
	m.Seal()
	l.passwords, l.known = nil, nil
	return l.through(&m)
}

// secrets are the values that the log gives away.
func (l Log) secrets() []string {
	var m mask.Masker
	l.cookies = nil // they are kept anyway
	l.through(&m)
	return m.Known()
}

// MaskText masks a text that belongs to no lease, by the secrets that it gives away itself.
func MaskText(text string) string { return Title{Title: text}.Masked(nil).Title }

func (l Log) through(m *mask.Masker) Log {
	for _, cookie := range l.cookies {
		m.Header("cookie", cookie)
	}
	l.cookies = nil
	l.Requests = each(l.Requests, func(r *Request) {
		header := func(h *Header) { h.Value = m.Header(h.Name, h.Value) }
		r.URL, r.Headers, r.Response.Headers = m.URL(r.URL), each(r.Headers, header), each(r.Response.Headers, header)
		if r.Body.Data != "" {
			r.Body.Data = m.Body(Value(r.Headers, "content-type"), r.Body.Data)
		}
		if body := &r.Response.Body; body.Data != "" {
			body.Data = m.Body(r.Response.MIMEType, body.Data)
		}
	})
	line := func(l *Line) {
		l.Source = m.URL(l.Source)
		if l.Kind == navigated || l.Kind == opened || l.Kind == webSocket {
			l.Text = m.URL(l.Text)
		} else {
			l.Text = m.Text(l.Text)
		}
	}
	l.Console, l.Events = each(l.Console, line), each(l.Events, line)
	l.Titles = each(l.Titles, func(t *Title) { t.Title, t.URL = m.Text(clip(t.Title)), m.URL(clip(t.URL)) })
	l.Pages = each(l.Pages, func(p *Page) { p.URL = m.URL(p.URL) })
	return l
}

// each changes a copy.
func each[T any](items []T, change func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		change(&items[i])
	}
	return items
}

// latest keeps the last n console lines and requests.
func (l Log) latest(n int) Log {
	l.Console, l.Requests = last(l.Console, n), last(l.Requests, n)
	return l
}

func last[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

// Newest picks the page that a lease is most likely working in, if nothing else is known: the last that shows anything.
func Newest(pages []scope.Page) (id string) {
	for _, page := range slices.Backward(pages) {
		if !Blank(page.URL) {
			return page.ID
		} else if id == "" {
			id = page.ID
		}
	}
	return id
}

// Blank reports whether a page has loaded nothing. It may still have been written to.
func Blank(url string) bool { return url == "" || url == "about:blank" }

// maxText bounds one message or URL.
const maxText = 16 << 10

// clip also mends a character that it has cut.
func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}
