package server

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
)

// guardedConn makes a panic in a lease's scope end one connection, and not the broker. The goroutines that pump a
// connection are no handler's, so neither gRPC nor HTTP would recover it.
type guardedConn struct {
	conn   devtools.Conn
	failed atomic.Bool
}

// connect opens a connection to a lease. It is the only way from this package into a scope.
func connect(ctx context.Context, l *sessions.Lease) (devtools.Conn, error) {
	g := &guardedConn{}
	if err := g.guard(func() (err error) { g.conn, err = l.Connect(ctx); return err }); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *guardedConn) guard(call func() error) error {
	err := contain.Run(call)
	if errors.Is(err, contain.ErrPanic) || g.failed.Load() {
		g.failed.Store(true)
		return contain.ErrPanic
	}
	return err
}

func (g *guardedConn) Send(ctx context.Context, command []byte) error {
	err := g.guard(func() error { return g.conn.Send(ctx, command) })
	if g.failed.Load() {
		_ = g.Close() // the pumps learn of an end only from Recv
	}
	return err
}

func (g *guardedConn) Recv(ctx context.Context) (message []byte, err error) {
	err = g.guard(func() (err error) { message, err = g.conn.Recv(ctx); return err })
	return message, err
}

func (g *guardedConn) Close() error { return g.guard(g.conn.Close) }
