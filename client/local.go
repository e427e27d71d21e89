package client

import (
	"cmp"
	"context"
	"net/http"

	"github.com/google/uuid"

	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const loopback = "127.0.0.1:0"

// secretPath ends in a UUID as Chrome's does, which Ferrum insists on.
func secretPath() string { return devtools.BrowserPath(uuid.NewString()) }

// Endpoint is the lease as a browser with a random secret in its path, for callers that serve it themselves.
func (l *Lease) Endpoint() devtools.Endpoint {
	return devtools.Endpoint{
		Path:    secretPath(),
		Connect: l.Connect,
		Version: func(context.Context) (devtools.Version, error) { return version(l.grant.GetBrowser()), nil },
	}
}

// Listen returns a ws:// URL on this machine's loopback for any CDP tool. It holds a random secret, and works until
// the lease ends.
func (l *Lease) Listen() (string, error) {
	server, err := devtools.Listen(loopback, l.Endpoint())
	if err != nil {
		return "", err
	}
	if err := l.spawn(func() { <-l.Done(); server.Close() }); err != nil {
		server.Close()
		return "", err
	}
	return server.URL(), nil
}

// Listen serves a ws:// URL on this machine's loopback on which each connection gets a lease of its own from acquire.
// The lease is released when its connection closes. Discovery takes no lease.
func (c *Client) Listen(acquire func(context.Context) (*Lease, error)) (*devtools.Server, error) {
	return devtools.Listen(loopback, devtools.Endpoint{
		Path:      secretPath(),
		Transient: true,
		Version:   c.BrowserVersion,
		Connect: func(ctx context.Context) (devtools.Conn, error) {
			lease, err := acquire(ctx)
			if err != nil {
				return nil, err
			}
			return lease.ConnectOnce(ctx)
		},
	})
}

// ConnectOnce is Connect for a lease's only connection: closing it releases the lease, and so does a failure to open.
func (l *Lease) ConnectOnce(ctx context.Context) (devtools.Conn, error) {
	conn, err := l.Connect(ctx)
	if err != nil {
		l.abandon()
		return nil, err
	}
	return &soleConn{Conn: conn, lease: l}, nil
}

type soleConn struct {
	devtools.Conn
	lease *Lease
}

// Close does not wait for the broker. The lease is released even across a cut, and Client.Close waits for that.
func (c *soleConn) Close() error {
	defer c.lease.release()
	return c.Conn.Close()
}

// BrowserVersion describes the broker's browser without a lease. It is blank while the broker has no browser.
func (c *Client) BrowserVersion(ctx context.Context) (devtools.Version, error) {
	status, err := c.Admin().GetStatus(ctx, &v1.GetStatusRequest{})
	for _, browser := range status.GetBrowsers() {
		if browser.GetVersion().GetProduct() != "" {
			return version(browser.GetVersion()), nil
		}
	}
	return devtools.Version{}, err
}

func version(v *v1.BrowserVersion) devtools.Version {
	return devtools.Version{
		Product:         v.GetProduct(),
		ProtocolVersion: v.GetProtocolVersion(),
		Revision:        v.GetRevision(),
		UserAgent:       v.GetUserAgent(),
		JSVersion:       v.GetJsVersion(),
	}
}

// HTTPStatus is the status with which a local URL refuses a connection for this cause.
func (e *Error) HTTPStatus() int {
	return cmp.Or(refuse.Statuses[refuse.Cause(e.Reason)].HTTP, http.StatusServiceUnavailable)
}
