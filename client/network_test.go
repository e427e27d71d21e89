package client_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/internal/testkit/fakebroker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// network joins a client to a fake broker in memory, and fails on demand.
type network struct {
	*client.Client
	listener *bufconn.Listener
	down     atomic.Bool // new connections are refused

	mu      sync.Mutex
	sockets []*socket
}

type socket struct {
	net.Conn
	silent atomic.Bool
}

func (s *socket) Write(p []byte) (int, error) {
	if s.silent.Load() {
		return len(p), nil
	}
	return s.Conn.Write(p)
}

func (s *socket) Read(p []byte) (int, error) {
	for {
		if n, err := s.Conn.Read(p); err != nil || !s.silent.Load() {
			return n, err
		}
	}
}

func connect(t *testing.T, broker *fakebroker.Broker) *network {
	n := &network{listener: bufconn.Listen(1 << 20)}
	broker.Serve(t, n.listener)
	var err error
	if n.Client, err = client.Dial("broker:1", client.WithGRPCOptions(grpc.WithContextDialer(n.dial))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func (n *network) dial(ctx context.Context, _ string) (net.Conn, error) {
	if n.down.Load() {
		return nil, errors.New("connection refused")
	}
	conn, err := n.listener.DialContext(ctx)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sockets = append(n.sockets, &socket{Conn: conn})
	return n.sockets[len(n.sockets)-1], nil
}

func (n *network) each(f func(*socket)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, s := range n.sockets {
		f(s)
	}
}

func (n *network) cut()     { n.each(func(s *socket) { _ = s.Close() }) }
func (n *network) silence() { n.each(func(s *socket) { s.silent.Store(true) }) }

func (n *network) acquire(t *testing.T, options client.LeaseOptions) *client.Lease {
	t.Helper()
	lease, err := n.Acquire(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return lease
}
