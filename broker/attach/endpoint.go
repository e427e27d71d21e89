package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// handshakeLimit leaves a hosted service time to start a browser. The wait for a person's consent has no limit of its
// own, since each new attempt would be a new prompt.
const handshakeLimit = 2 * time.Minute

var errDenied = hopeless{errors.New("the browser's owner did not allow remote debugging; " +
	"start the broker again and choose Allow in the browser's prompt")}

// endpoint is the Source for a URL.
type endpoint struct {
	url        *url.URL
	backend    Backend // empty to detect it
	web        web
	hasHeaders bool // of the user's
	log        *slog.Logger
}

func (e *endpoint) String() string { return Mask(e.url.String()) }

func (e *endpoint) Open(ctx context.Context) (*Browser, error) {
	s, err := e.reach(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot attach to %s: %w%s", e, err, e.advice(err))
	}
	browser, err := greet(ctx, s, e.backend)
	if err != nil {
		return nil, fmt.Errorf("cannot attach to %s: %w", e, err)
	}
	browser.Name = e.String()
	return browser, nil
}

// reach opens one WebSocket, and never a second to try something out: each may cost a prompt or a hosted browser.
func (e *endpoint) reach(ctx context.Context) (*socket, error) {
	if strings.HasPrefix(e.url.Scheme, "ws") {
		s, err := e.openFirst(ctx, strings.HasSuffix(e.url.Path, browserPath), e.url)
		wrongPath := statusOf(err) == http.StatusNotFound || isRejection(err)
		if !wrongPath || strings.Trim(e.url.Path, "/") != "" {
			return s, err
		}
		// This may be Chrome's port, written with the wrong scheme.
	}
	found, err := e.web.discover(ctx, e.url)
	if err != nil {
		return nil, err
	}
	return e.openFirst(ctx, found.absent, found.sockets(e.url)...)
}

// openFirst goes on to the next URL only if there is no WebSocket at one. If all fail, the first says why.
func (e *endpoint) openFirst(ctx context.Context, mayPrompt bool, urls ...*url.URL) (*socket, error) {
	// Chrome offers consent only on its own plain port. Behind TLS or a token, a refusal is a gateway's.
	mayPrompt = mayPrompt && !isSecure(e.url) && e.url.RawQuery == "" && !e.hasHeaders
	if mayPrompt {
		defer time.AfterFunc(time.Second, func() {
			e.log.Warn("waiting for the browser's owner to allow remote debugging in its prompt", "endpoint", e.String())
		}).Stop()
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, handshakeLimit)
		defer cancel()
	}
	var first error
	for _, u := range urls {
		s, err := e.web.openSocket(ctx, u)
		status := statusOf(err)
		switch {
		case err == nil:
			return s, nil
		case mayPrompt && status == http.StatusForbidden, isRejection(err) && strings.HasPrefix(u.Path, browserPath):
			return nil, errDenied
		case mayPrompt && ctx.Err() != nil:
			return nil, fmt.Errorf("nobody chose Allow in the browser's prompt for remote debugging (%w)", ctx.Err())
		}
		first = cmp.Or(first, err)
		if status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusTooManyRequests {
			break
		}
	}
	return nil, first
}

// isRejection knows the answer of a Chrome that asks for consent, both to a refusal and to a wrong path.
func isRejection(err error) bool {
	return statusOf(err) == http.StatusForbidden && strings.Contains(err.Error(), "(Connection rejected)")
}

// randomPath is the path that launchServer makes up on each start.
var randomPath = regexp.MustCompile(`^/[0-9a-f]{32}$`)

// advice says what to do about a failure to reach the WebSocket.
func (e *endpoint) advice(err error) string {
	status := statusOf(err)
	_, unreachable := errors.AsType[*net.OpError](err)
	gone := unreachable || status == http.StatusNotFound || status == http.StatusBadRequest || status >= 500
	switch {
	case gone && strings.Contains(e.url.Path, browserPath+"/"):
		return fmt.Sprintf(". A %s/<id> URL does not survive a restart of the browser; --attach %s does",
			browserPath, origin(e.url))
	case gone && randomPath.MatchString(e.url.Path):
		return ". A Playwright server's random path does not survive a restart; " +
			"a URL does if launchServer is given a port and a wsPath"
	case unreachable:
		return ". Check that the browser (with --remote-debugging-port and a --user-data-dir) or the Playwright " +
			"server is running, and listens on an address that this machine can reach"
	case status == http.StatusNotFound || status == http.StatusBadRequest || status == http.StatusOK:
		return ". No browser is served there: check the port, and give a Playwright server's whole ws:// URL"
	}
	return ""
}
