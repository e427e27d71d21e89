// Package connect reads the handshake with which Playwright's connect() asks a server for a browser.
package connect

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/websocket"
	"github.com/browserbroker/browserbroker/internal/wire/optiontext"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Setting returns browser, proxy or launch-options. Playwright takes each from the query, or else from a header.
func Setting(r *http.Request, name string) string {
	return cmp.Or(r.URL.Query().Get(name), r.Header.Get("X-Playwright-"+name))
}

var clientVersion = regexp.MustCompile(`^Playwright/(\d{1,3}\.\d{1,3})\b`)

// Acquire is the request for a connection's lease. The rest of the query has lease options.
func Acquire(r *http.Request, query url.Values) (*pb.Acquire, error) {
	version := clientVersion.FindStringSubmatch(r.UserAgent())
	if !websocket.IsHandshake(r) || version == nil {
		return nil, refuse.Invalid.Errorf("this address is for Playwright's connect(), whose User-Agent tells its version")
	}
	for _, name := range []string{"browser", "proxy", "launch-options"} {
		query.Del(name)
	}
	request, err := optiontext.Query(query)
	if err != nil {
		return nil, refuse.Invalid.Errorf("%v", err)
	}
	request.Options.Driver = &pb.DriverOptions{
		Protocol: pb.DriverProtocol_DRIVER_PROTOCOL_PLAYWRIGHT, ClientVersion: version[1],
		Browsers: []*pb.DriverBrowser{{Name: cmp.Or(Setting(r, "browser"), "chromium")}},
	}
	return request, nil
}
