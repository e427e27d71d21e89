package client

import (
	"bytes"
	"context"
	"net/http"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

func (c *Client) inspector() v1.InspectServiceClient { return v1.NewInspectServiceClient(c.conn) }

// Inspect lists a running lease's pages, and its last console lines and requests: limit of each, or 20 for 0.
func (c *Client) Inspect(ctx context.Context, id string, limit int32) (*v1.InspectLeaseResponse, error) {
	return c.inspector().InspectLease(ctx, &v1.InspectLeaseRequest{Id: id, Limit: limit})
}

// Screenshot takes a picture of a running lease's page.
func (c *Client) Screenshot(ctx context.Context, request *v1.TakeScreenshotRequest) ([]byte, error) {
	var picture bytes.Buffer
	stream, err := c.inspector().TakeScreenshot(ctx, request)
	if err == nil {
		err = copyPieces(&picture, stream)
	}
	return picture.Bytes(), c.typed(err)
}

// AwaitHandoff asks for a person on the broker's web page, and returns when one has handed the lease back. onNews is
// told at once where the lease is on that page, and then of each change.
func (c *Client) AwaitHandoff(ctx context.Context, id, message string, onNews func(*v1.AwaitHandoffResponse)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.inspector().AwaitHandoff(ctx, &v1.AwaitHandoffRequest{Id: id, Message: message})
	for err == nil {
		var news *v1.AwaitHandoffResponse
		news, err = stream.Recv()
		if news.GetDone() {
			return nil
		} else if err == nil && onNews != nil {
			onNews(news)
		}
	}
	return c.typed(err)
}

// CookieTransport sends HTTP requests from this machine with the cookies that a running lease has for each URL, so a
// redirect gets those of its own host. Responses do not change the lease's cookies.
type CookieTransport struct {
	Client *Client
	Lease  string
	// Page is the number or id of the page whose context has the cookies. Empty means the active one.
	Page string
	// Base sends the requests. Nil means http.DefaultTransport.
	Base http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (t CookieTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	address := *request.URL
	address.User, address.RawQuery, address.Fragment = nil, "", "" // they choose no cookie, and may be secret
	cookies, err := t.Client.inspector().GetCookies(request.Context(),
		&v1.GetCookiesRequest{Id: t.Lease, Page: t.Page, Url: address.String()})
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	if header := cookies.GetHeader(); header != "" {
		request = request.Clone(request.Context())
		if own := request.Header.Get("Cookie"); own != "" {
			header = own + "; " + header
		}
		request.Header.Set("Cookie", header)
	}
	if t.Base == nil {
		return http.DefaultTransport.RoundTrip(request)
	}
	return t.Base.RoundTrip(request)
}
