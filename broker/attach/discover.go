package attach

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	discoveryLimit = 30 * time.Second
	// browserPath needs no id after it when Chrome asks for consent.
	browserPath = "/devtools/browser"
)

// discovery is what /json/version tells.
type discovery struct {
	advertised *url.URL // nil if there was none
	absent     bool     // it answered 404, as Chrome does when it asks for consent
}

func (w web) discover(ctx context.Context, base *url.URL) (discovery, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryLimit)
	defer cancel()
	a, err := w.get(ctx, under(withScheme(base, "http"), "/json/version"), nil)
	if err != nil {
		return discovery{}, err
	}
	switch a.status {
	case http.StatusOK:
		var version struct{ WebSocketDebuggerURL string }
		_ = json.Unmarshal(a.body, &version) // A Playwright server answers in plain text.
		if u, err := url.Parse(version.WebSocketDebuggerURL); err == nil && (u.Scheme == "ws" || u.Scheme == "wss") {
			return discovery{advertised: u}, nil
		}
		return discovery{}, nil
	case http.StatusNotFound:
		return discovery{absent: true}, nil
	case http.StatusBadRequest, http.StatusUpgradeRequired: // It serves only WebSockets.
		return discovery{}, nil
	}
	return discovery{}, a.refusal("/json/version")
}

// sockets lists where the browser's WebSocket may be, likeliest first.
func (d discovery) sockets(base *url.URL) []*url.URL {
	base = withScheme(base, "ws")
	switch {
	case d.absent:
		return []*url.URL{under(base, browserPath), base}
	case d.advertised == nil:
		return []*url.URL{base}
	}
	advertised := d.advertised
	if isSecure(advertised) && !isLocal(advertised) && advertised.Hostname() != base.Hostname() {
		return []*url.URL{advertised} // Chrome has no TLS, so a service has chosen this host on purpose.
	}

	// Chrome knows nothing of the port mapping, gateway or token by which it was reached.
	moved := *advertised
	moved.Scheme, moved.Host, moved.RawQuery = base.Scheme, base.Host, mergeQuery(advertised, base)
	sockets := []*url.URL{&moved}
	if prefix := under(base, ""); !strings.HasPrefix(moved.Path+"/", prefix.Path+"/") {
		prefix.RawQuery = moved.RawQuery
		sockets = []*url.URL{under(prefix, moved.Path), &moved}
	}
	// Another machine's localhost is not ours, and tokens that came by TLS do not leave without it.
	reachable, safe := isLocal(base) || !isLocal(advertised), isSecure(advertised) || !isSecure(base)
	if advertised.Host != base.Host && reachable && safe {
		sockets = append(sockets, advertised)
	}
	return sockets
}

// under returns base with a path appended to its own.
func under(base *url.URL, path string) *url.URL {
	extend := func(own string) string {
		return strings.TrimSuffix(strings.TrimRight(own, "/"), "/json/version") + path
	}
	u := *base
	u.Path, u.RawPath = extend(base.Path), extend(base.EscapedPath())
	return &u
}

// mergeQuery adds to u's query the parameters of base that it lacks, as they were written.
func mergeQuery(u, base *url.URL) string {
	query, own := u.RawQuery, u.Query()
	for pair := range strings.SplitSeq(base.RawQuery, "&") {
		if key, _, _ := strings.Cut(pair, "="); !own.Has(key) {
			query += "&" + pair
		}
	}
	return strings.Trim(query, "&")
}

func isLocal(u *url.URL) bool {
	ip := net.ParseIP(u.Hostname())
	return u.Hostname() == "localhost" || u.Hostname() == "" || ip.IsLoopback() || ip.IsUnspecified()
}
