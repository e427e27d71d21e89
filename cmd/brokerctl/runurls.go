package main

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/remote"
	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// The variables with the URLs of `run`.
const cdpVariable = "BROKER_CDP_URL"
const webDriverVariable, playwrightVariable = "BROKER_WEBDRIVER_URL", "BROKER_PLAYWRIGHT_URL"

// localURLs give each client that connects to them a lease. They hold a secret, since runners are shared.
type localURLs struct {
	*devtools.Server
	runner *runner
	broker *client.Client
	secret string
}

func (r *runner) listen(ctx context.Context, broker *client.Client) (*localURLs, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("opening a port for the command's clients: %w", err)
	}
	u := &localURLs{runner: r, broker: broker, secret: uuid.NewString()} // Ferrum insists on Chrome's form
	u.Server = devtools.Serve(listener, devtools.BrowserPath(u.secret), u)
	return u, nil
}

// variables has a place in the drivers' paths, in which a runner's script names its worker.
func (u *localURLs) variables() []string {
	base := strings.TrimPrefix(u.URL(), "ws") + "/any-worker"
	hub, server := "http"+base+"/wd/hub", "ws"+base+"/playwright"
	variables := []string{cdpVariable + "=" + u.URL(), webDriverVariable + "=" + hub, playwrightVariable + "=" + server}
	if u.runner.flags.connect {
		variables = append(variables, "PW_TEST_CONNECT_WS_ENDPOINT="+server)
	}
	return variables
}

func (u *localURLs) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	base := devtools.BrowserPath(u.secret)
	known := subtle.ConstantTimeCompare([]byte(devtools.PathSecret(r.URL.Path)), []byte(u.secret)) == 1
	worker, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, base+"/"), "/")
	switch {
	case known && rest == "playwright":
		u.runner.drivers.ServePlaywright(w, r, worker)
	case known && strings.HasPrefix(rest, "wd/hub"):
		remote.Hub{Front: u.runner.drivers, Prefix: base + "/" + worker, Worker: worker}.ServeHTTP(w, r)
	default:
		connect := func(ctx context.Context) (devtools.Conn, error) { return u.connect(ctx, r.URL.Query().Get("worker")) }
		devtools.Endpoint{Path: base, Transient: true, Version: u.broker.BrowserVersion, Connect: connect}.ServeHTTP(w, r)
	}
}

func (u *localURLs) connect(ctx context.Context, worker string) (devtools.Conn, error) {
	lease, err := u.runner.acquireAloud(ctx, u.runner.leaser.leaseOptions())
	if err != nil {
		return nil, err
	}
	conn, err := lease.ConnectOnce(ctx)
	if err != nil {
		return nil, err
	}
	return u.runner.tests.Conn(conn, worker), nil
}

// acquireAloud tells the user of a refusal, which few clients show.
func (r *runner) acquireAloud(ctx context.Context, options client.LeaseOptions) (*client.Lease, error) {
	lease, err := r.acquire(ctx, options)
	if err != nil && ctx.Err() == nil && !errors.Is(err, client.ErrClosed) {
		r.app.say("no lease: %v", err)
	}
	return lease, err
}

// acquireDriver leaves the worker's disk to WebDriver's file: URLs.
func (r *runner) acquireDriver(ctx context.Context, request *v1.Acquire) (*client.Lease, error) {
	options := r.leaser.leaseOptions()
	options.Driver, request.Options.Driver = request.GetOptions().GetDriver(), nil
	options.NoFiles = options.Driver.GetProtocol() != v1.DriverProtocol_DRIVER_PROTOCOL_WEBDRIVER ||
		options.Driver.GetBrowsers()[0].GetName() == "firefox"
	options.Companions = append(options.Companions, &leaser{app: r.app, request: request})
	return r.acquireAloud(ctx, options)
}
