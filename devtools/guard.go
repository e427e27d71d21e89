package devtools

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Guard keeps web pages from driving next. It refuses an Origin other than the server's own, and a Host that a page
// could have pointed here through DNS: any but an IP address, localhost and the given names.
func Guard(next http.Handler, hosts ...string) http.Handler {
	hosts = append([]string{"localhost"}, hosts...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !knownHost(r.Host, hosts):
			http.Error(w, fmt.Sprintf("the Host %q is refused: use an IP address or localhost", r.Host), http.StatusForbidden)
		case origin != "" && !sameOrigin(origin, r.Host):
			http.Error(w, fmt.Sprintf("the Origin %q is refused: web pages may not use this port", origin), http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func knownHost(host string, known []string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
}

// sameOrigin lets in the libraries, such as Python's websocket-client, that name the server as their origin.
func sameOrigin(origin, host string) bool {
	u, err := url.Parse(origin)
	return err == nil && strings.EqualFold(u.Host, host)
}
