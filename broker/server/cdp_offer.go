package server

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// socketOffer takes a WebSocket's request for a lease to other replicas.
type socketOffer struct {
	router  *router
	request *http.Request

	// Set when a replica has accepted the WebSocket.
	member   fleet.Member
	response *http.Response
}

func (o *socketOffer) offer(ctx context.Context, member fleet.Member, wait time.Duration) error {
	defer o.router.relays.begin(rules[o.request.Pattern])() // a waiting handshake cannot resume either
	request := o.request.Clone(ctx)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set(hopHeader, "1")
	request.Header.Set(waitHeader, wait.String())
	response, err := member.RoundTrip(request)
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		o.member, o.response = member, response
		return nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	cause, text, _ := strings.Cut(strings.TrimSpace(string(body)), ": ")
	return refuse.Cause(cause).Errorf("%s", text)
}

// An accepted offer is what the endpoint's Connect returns in place of a connection, and it takes over the request.
func (o *socketOffer) Error() string { return "another replica serves the WebSocket" }

func (o *socketOffer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer o.response.Body.Close()
	o.router.relayHTTP(w, r, o.member, o)
}

func (o *socketOffer) RoundTrip(*http.Request) (*http.Response, error) { return o.response, nil }
