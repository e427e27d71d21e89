// Package devtools serves any CDP connection the way Chrome does: discovery under /json, browser and page
// WebSockets, and the NUL-separated pipe.
package devtools

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

const (
	browserPrefix = "/devtools/browser/"
	pagePrefix    = "/devtools/page/"
)

// BrowserPath is the path of a browser WebSocket. Clients leave a URL of this form alone, so its secret survives.
func BrowserPath(secret string) string { return browserPrefix + secret }

// PathSecret returns the secret of a path at or below a BrowserPath, or "".
func PathSecret(path string) string {
	rest, ok := strings.CutPrefix(path, browserPrefix)
	if !ok {
		return ""
	}
	secret, _, _ := strings.Cut(rest, "/")
	return secret
}

// Endpoint is the HTTP face of one browser. It keeps no state, so one can be made for each request.
//
// An error from Connect or Version is sent as the body of a 503, or of the status that the error's method
// HTTPStatus() int returns. A WebSocket's last message is Inspector.detached, with why its connection ended. When a
// request's context ends, its WebSocket has a moment to deliver what is left, and is then cut, read or not.
type Endpoint struct {
	// Path is the browser WebSocket's. Discovery and page WebSockets are below it, for those who know it.
	Path string
	// Base, if set, is what the URLs in discovery start with, in place of the request's host. They keep its query.
	Base *url.URL
	// Public serves them at the root as well, as Chrome does. That tells Path to anyone who asks.
	Public bool
	// Transient says that each connection gets a browser of its own. Discovery then never connects.
	Transient bool
	// Connect opens a connection. Its context ends if the client gives up.
	Connect func(context.Context) (Conn, error)
	// Goodbye, if set, is called when the browser WebSocket's client sends a close frame.
	Goodbye func()
	// Version describes the browser.
	Version func(context.Context) (Version, error)
}

// ServeHTTP answers discovery, or serves a WebSocket until it ends.
func (e Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e.route(w, r); err != nil {
		status := http.StatusServiceUnavailable
		var known interface{ HTTPStatus() int }
		if errors.As(err, &known) {
			status = known.HTTPStatus()
		}
		http.Error(w, err.Error(), status)
	}
}

func (e Endpoint) route(w http.ResponseWriter, r *http.Request) error {
	base, path := "", strings.TrimSuffix(r.URL.Path, "/")
	if e.below(path) {
		base, path = e.Path, path[len(e.Path):]
	} else if !e.Public {
		return httpError{http.StatusNotFound, "no browser here: give your client the whole ws:// URL, with its path"}
	}
	if base != "" && path == "" {
		return serveWebSocket(w, r, e.Connect, e.Goodbye)
	}
	if id, ok := strings.CutPrefix(path, pagePrefix); ok {
		return serveWebSocket(w, r, func(ctx context.Context) (Conn, error) { return e.connectPage(ctx, id) }, nil)
	}
	return discovery{e, w, r, base}.serve(path)
}

// below compares in constant time, since Path may hold a secret.
func (e Endpoint) below(path string) bool {
	n := len(e.Path)
	return len(path) >= n && subtle.ConstantTimeCompare([]byte(path[:n]), []byte(e.Path)) == 1 &&
		(len(path) == n || path[n] == '/')
}

// connectShared opens a connection to pages that other connections can see too.
func (e Endpoint) connectShared(ctx context.Context) (Conn, error) {
	if e.Transient {
		return nil, httpError{http.StatusNotImplemented, "each connection to this URL gets a browser of its own, so " +
			"pages exist only on the browser WebSocket; `brokerctl lease` gives a URL that also serves single pages"}
	}
	return e.Connect(ctx)
}

type httpError struct {
	status int
	text   string
}

func (e httpError) Error() string   { return e.text }
func (e httpError) HTTPStatus() int { return e.status }

// MaxCommandBytes is the largest command that a client may send. Chrome drops its whole connection at 100 MiB.
const MaxCommandBytes = 64 << 20

// Conn is one CDP connection to a browser, seen from the client's side. One goroutine may Send while another
// calls Recv. A message belongs to whoever it was passed to.
type Conn interface {
	// Send passes on one whole command. It blocks while the browser is behind.
	Send(ctx context.Context, command []byte) error
	// Recv returns the next reply or event. After the last one it returns why the connection ended.
	Recv(ctx context.Context) ([]byte, error)
	// Close ends the connection and interrupts Send and Recv. It can be called twice.
	Close() error
}
