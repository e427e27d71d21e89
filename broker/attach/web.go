package attach

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const (
	maxRedirects = 5
	maxBody      = 64 << 10
)

// web makes HTTP requests, each on a connection of its own, which a WebSocket can keep.
type web struct {
	header http.Header
	roots  *x509.CertPool
}

// answer is a response, with its body read.
type answer struct {
	quoter
	status   int
	header   http.Header
	body     []byte
	conn     net.Conn  // open only if the status is 101
	upgraded io.Reader // conn, after what has been read ahead
}

// get follows redirects, and gets past Chrome's rule about the Host header.
func (w web) get(ctx context.Context, u *url.URL, extra http.Header) (*answer, error) {
	for range maxRedirects {
		a, err := w.getOnce(ctx, u, extra)
		if err != nil {
			return nil, err
		}
		location := a.header.Get("Location")
		switch {
		case a.status >= 400 && strings.Contains(string(a.body), "Host header is specified") && w.header.Get("Host") == "":
			// Chrome takes only an address or localhost. The real name goes first, as a gateway may route by it.
			header := http.Header{"Host": {net.JoinHostPort("localhost", cmp.Or(u.Port(), "80"))}}
			maps.Copy(header, w.header)
			w.header = header
		case a.status/100 == 3 && location != "":
			next, err := u.Parse(location)
			if err != nil || isSecure(u) && !isSecure(next) {
				return nil, errors.New("it redirects to a URL that is not valid or has no TLS")
			}
			if address(next) != address(u) {
				w.header = http.Header{playwrightBrowserHeader: w.header[playwrightBrowserHeader]} // Tokens stay behind.
			}
			u = next
		default:
			return a, nil
		}
	}
	return nil, errors.New("it redirects too many times")
}

// getOnce dials for itself, because net/http makes no tunnel through a proxy for a URL without TLS.
func (w web) getOnce(ctx context.Context, u *url.URL, extra http.Header) (*answer, error) {
	conn, err := dial(ctx, u, w.roots)
	if err != nil {
		return nil, err
	}
	dialled := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	transport := &http.Transport{DialContext: dialled, DialTLSContext: dialled, DisableKeepAlives: true}
	request := &http.Request{URL: withScheme(u, "http"), Host: w.header.Get("Host")}
	request.Header = http.Header{"User-Agent": {"browserbroker"}}
	maps.Copy(request.Header, w.header)
	maps.Copy(request.Header, extra)

	a := &answer{quoter: newQuoter(u, w.header), conn: conn}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		_ = conn.Close()
		return nil, a.missing(ctx, err)
	}
	a.status, a.header = response.StatusCode, response.Header
	if a.status == http.StatusSwitchingProtocols && extra != nil {
		a.upgraded = response.Body
		return a, nil
	}
	defer response.Body.Close()
	a.body, _ = io.ReadAll(io.LimitReader(response.Body, maxBody)) // Even a broken body may explain a status.
	return a, nil
}

func (a *answer) missing(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it did not answer in time (%w)", ctx.Err())
	}
	const advice = "check the port, and whether it needs TLS"
	return cmp.Or(ctx.Err(), fmt.Errorf("it gave no HTTP answer (%s); %s", a.quote(err.Error()), advice))
}

// statusError is an answer other than the one that was wanted.
type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

func (a *answer) refusal(request string) error {
	text := fmt.Sprintf("it answered %s with %d %s", request, a.status, http.StatusText(a.status))
	if body := a.quote(string(a.body)); body != "" && body[0] != '<' {
		text += " (" + body + ")"
	}
	if a.status == http.StatusUnauthorized || a.status == http.StatusForbidden {
		text += "; check the token in the URL or in --attach-header"
	}
	return &statusError{a.status, text}
}

// statusOf is the HTTP status behind an error, or 0.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.status
	}
	return 0
}
