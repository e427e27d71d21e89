package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/browserbroker/browserbroker/internal/sys/peer"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	// How long a connection without a request is spared on a full port: one that has had its answer, and a new one.
	sparedAfterUse, sparedWhenNew = 50 * time.Millisecond, 2 * time.Second
	roomPoll                      = 10 * time.Millisecond
)

// port bounds a listener's connections. When it is full it closes those without a request, and further ones wait in
// the kernel's backlog.
type port struct {
	net.Listener
	life   context.Context
	limit  int // 0 sets none
	userOf func(net.Conn) peer.User

	mu    sync.Mutex
	conns map[*portConn]struct{}
}

// portConn is one client's connection.
type portConn struct {
	net.Conn
	port *port
	user peer.User

	// Guarded by port.mu.
	requests    int
	sparedUntil time.Time
}

func newPort(life context.Context, listener net.Listener, config Config) net.Listener {
	p := &port{Listener: listener, life: life, limit: config.MaxConnections, conns: map[*portConn]struct{}{}}
	if p.userOf = config.userOf; p.userOf == nil {
		p.userOf = peer.Of
	}
	return p
}

func (p *port) Accept() (net.Conn, error) {
	for !p.makeRoom() {
		if !wait.For(p.life, roomPoll) {
			return nil, net.ErrClosed
		}
	}
	conn, err := p.Listener.Accept()
	if err != nil {
		return nil, err
	}
	accepted := &portConn{Conn: conn, port: p, user: p.userOf(conn), sparedUntil: time.Now().Add(sparedWhenNew)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[accepted] = struct{}{}
	return accepted, nil
}

func (p *port) makeRoom() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limit == 0 || len(p.conns) < p.limit {
		return true
	}
	for c := range p.conns {
		if c.requests == 0 && time.Now().After(c.sparedUntil) {
			delete(p.conns, c)
			_ = c.Conn.Close() // its client connects again when it needs to
			return true
		}
	}
	return false
}

// use keeps the connection open until done is called.
func (c *portConn) use() (done func()) {
	count := func(change int) {
		c.port.mu.Lock()
		defer c.port.mu.Unlock()
		c.requests, c.sparedUntil = c.requests+change, time.Now().Add(sparedAfterUse)
	}
	count(+1)
	return func() { count(-1) }
}

func (c *portConn) Close() error {
	c.port.mu.Lock()
	delete(c.port.conns, c)
	c.port.mu.Unlock()
	return c.Conn.Close()
}

// CloseWrite lets net/http end a response in good order.
func (c *portConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// connKey has an HTTP request's *portConn.
type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

// connCredentials adds the *portConn to what gRPC's transport knows of a connection.
type connCredentials struct {
	credentials.TransportCredentials
}

type connInfo struct {
	credentials.AuthInfo
	conn *portConn
}

func (c connCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := c.TransportCredentials.ServerHandshake(raw)
	return conn, connInfo{info, raw.(*portConn)}, err
}
