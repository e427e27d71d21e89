package devtools

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
)

// Guard keeps web pages from driving a server. It refuses an Origin other than the server's own, and a Host that a
// page could have pointed here through DNS: any but an IP address, localhost and the public one.
type Guard struct {
	// Public, if set, is the HOST or HOST:PORT under which a proxy offers the server.
	Public string
	// AnyHost is for a server that asks for a secret, which such a page does not have.
	AnyHost bool
}

// Before returns next behind the guard.
func (g Guard) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !g.AnyHost && !g.knownHost(r.Host):
			http.Error(w, fmt.Sprintf("the Host %q is refused: use an IP address or localhost", r.Host), http.StatusForbidden)
		case origin != "" && !sameOrigin(origin, r.Host) && !sameOrigin(origin, g.Public):
			http.Error(w, fmt.Sprintf("the Origin %q is refused: web pages may not use this port", origin), http.StatusForbidden)
		case isPlaywrights(r) && path.Base(r.URL.Path) != "playwright":
			http.Error(w, "this address of a Browser Broker is for chromium.connectOverCDP(): give connect() the path "+
				"/playwright, or BROKER_PLAYWRIGHT_URL under `brokerctl run`", http.StatusBadRequest)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isPlaywrights(r *http.Request) bool {
	return r.Header.Get("X-Playwright-Browser") != "" && strings.HasPrefix(r.UserAgent(), "Playwright/")
}

func (g Guard) knownHost(host string) bool {
	name := hostname(host)
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost") || name != "" && strings.EqualFold(name, hostname(g.Public))
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

// sameOrigin lets in the server's own pages, and the libraries, such as Python's websocket-client, that name the server
// as their origin.
func sameOrigin(origin, host string) bool {
	u, err := url.Parse(origin)
	return err == nil && host != "" && strings.EqualFold(u.Host, host)
}
