// Package client is the Go SDK of Browser Broker: it acquires a lease, keeps it alive across network cuts, and
// connects CDP clients to it.
//
//	broker, err := client.Dial("127.0.0.1:7070")
//	...
//	lease, err := broker.Acquire(ctx, client.LeaseOptions{})
//	...
//	defer lease.Release(ctx)
//	tab, cancel := lease.Chromedp(ctx)
//
// After a cut, each side sends again what the other has not acknowledged. It keeps up to 4 MiB and one message for
// that, and beyond that Send waits. A cut during Acquire cannot leak a lease, since the retry has the same request id.
// A client opens a network connection for every 16 leases, and more if one would carry over 100 streams, which proxies
// limit.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

const (
	// DefaultAddress is where a broker listens unless it is told otherwise.
	DefaultAddress = "127.0.0.1:7070"
	// AddressVariable names the environment variable that holds the broker's address.
	AddressVariable = "BROKER_ADDR"

	connectTimeout = 4 * time.Second
	// callAttempts is enough for a balancer to move on from a replica that has just stopped.
	callAttempts = 4
)

// Client talks to one broker. It is safe for concurrent use, and its leases share network connections.
type Client struct {
	address string
	conn    channel     // for calls that belong to no lease
	reached atomic.Bool // a broker has answered, so one that does not is worth waiting for

	ctx     context.Context // ends at Close
	cancel  context.CancelCauseFunc
	mu      sync.Mutex // orders running.Go before running.Wait
	running sync.WaitGroup
}

// Option changes how Dial connects.
type Option func(*settings)

type settings struct {
	token string
	tls   *tls.Config
	grpc  []grpc.DialOption
}

// WithGRPCOptions adds gRPC dial options, such as interceptors.
func WithGRPCOptions(options ...grpc.DialOption) Option {
	return func(s *settings) { s.grpc = append(s.grpc, options...) }
}

// Dial returns a client of the broker at address: HOST:PORT, grpcs://HOST:PORT for TLS, grpc://HOST:PORT for clear
// text, or unix:///path. An empty address means BROKER_ADDR, or else DefaultAddress. With a plain HOST:PORT, TLS is
// used if it is configured, or if a token would leave this host. The first call that needs the network connects.
func Dial(address string, options ...Option) (*Client, error) {
	address = cmp.Or(address, os.Getenv(AddressVariable), DefaultAddress)
	at, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	s := settings{token: os.Getenv(TokenVariable)}
	for _, option := range options {
		option(&s)
	}
	transport, err := s.secure(at)
	if err != nil {
		return nil, err
	}
	c := &Client{address: address}
	common := append([]grpc.DialOption{
		grpc.WithUnaryInterceptor(c.typeErrors),
		// gRPC's own backoff grows to minutes, and a lease has one TTL to come back.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstRetry, Multiplier: 1.6, Jitter: 0.2, MaxDelay: slowestRetry},
			MinConnectTimeout: connectTimeout,
		}),
		grpc.WithStaticStreamWindowSize(link.StreamWindow),
		grpc.WithStaticConnWindowSize(link.ConnectionWindow),
	}, s.grpc...)
	all := &lines{dial: func(own ...grpc.DialOption) (*line, error) {
		watched := &wire{TransportCredentials: transport}
		own = append(own, grpc.WithTransportCredentials(watched))
		if s.token == "" && (at.loopback || at.scheme == "unix") {
			own = append(own, grpc.WithPerRPCCredentials(ownKey{watched}))
		}
		conn, err := grpc.NewClient(at.target, append(own, common...)...)
		return &line{ClientConn: conn, wire: watched}, err
	}}
	first, err := all.dial()
	if err != nil {
		return nil, fmt.Errorf("broker address %q: %w", address, err)
	}
	all.homes, c.conn = []*line{first}, channel{all, first}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c, nil
}

// Address is the broker's address.
func (c *Client) Address() string { return c.address }

// Admin is the operators' API. Its errors are *Error, as the rest of the package's are.
func (c *Client) Admin() v1.AdminServiceClient { return v1.NewAdminServiceClient(c.conn) }

// Ready asks the broker's health service whether it takes new leases now. An error means that no broker answered.
func (c *Client) Ready(ctx context.Context) (bool, error) {
	request := &healthpb.HealthCheckRequest{Service: v1.LeaseService_ServiceDesc.ServiceName}
	response, err := healthpb.NewHealthClient(c.conn).Check(ctx, request)
	return response.GetStatus() == healthpb.HealthCheckResponse_SERVING, err
}

var errClosed = &Error{ErrClosed, "the broker client is closed"}

// Close releases the leases that are still held, and disconnects. It can be called twice.
func (c *Client) Close() error {
	c.mu.Lock()
	first := c.ctx.Err() == nil
	c.cancel(errClosed)
	c.mu.Unlock()
	c.running.Wait()
	if !first {
		return nil
	}
	return c.conn.lines.close()
}

// spawn runs f on a goroutine that Close waits for.
func (c *Client) spawn(f func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.running.Go(f)
	}
	return context.Cause(c.ctx)
}

func (c *Client) typeErrors(ctx context.Context, method string, request, response any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	repeatable := method == healthpb.Health_Check_FullMethodName ||
		strings.HasPrefix(method, "/"+v1.AdminService_ServiceDesc.ServiceName+"/") ||
		strings.HasPrefix(method, "/"+v1.JobService_ServiceDesc.ServiceName+"/")
	for pace, attempt := newPace(), 1; ; attempt++ {
		err := invoke(ctx, method, request, response, conn, options...)
		if err == nil {
			c.reached.Store(true)
		}
		if !repeatable || !isCut(err) || attempt == callAttempts || !pace.wait(ctx) {
			return c.typed(err)
		}
	}
}
