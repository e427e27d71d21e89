package sessionstest

import (
	"context"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/testkit/testconn"
)

// Scope is a fake lease, whose connections echo. It panics if it is ended twice, or disposed of out of turn.
type Scope struct {
	// Commands is what Usage reports of them.
	Commands atomic.Int64

	Spec lease.Spec
	// Fail ends the lease from the browser's side.
	Fail func(lease.End)

	browsers    *Browsers
	connections atomic.Int32
	end         lease.End
	ctx         context.Context // ends with it
	cancel      context.CancelFunc
}

// Placement implements sessions.Scope.
func (s *Scope) Placement() lease.Placement {
	return lease.Placement{BrowserID: "fake", Version: Version, Capabilities: lease.Capabilities{Contexts: true}}
}

// Usage implements sessions.Scope.
func (s *Scope) Usage() lease.Usage {
	return lease.Usage{Contexts: 1, Connections: int(s.connections.Load()), Commands: s.Commands.Load()}
}

// End implements sessions.Scope.
func (s *Scope) End(end lease.End) {
	if s.Ended() != nil {
		panic("End twice")
	}
	s.end = end
	s.cancel()
}

// Ended returns what End was given, or nil.
func (s *Scope) Ended() *lease.End {
	if s.ctx.Err() != nil {
		return &s.end
	}
	return nil
}

// Settle has nothing to warn of.
func (s *Scope) Settle(context.Context) string { return "" }

// Dispose implements sessions.Scope.
func (s *Scope) Dispose(ctx context.Context) error {
	b := s.browsers
	if s.Ended() == nil || b.Scope(s.Spec.ID) == nil {
		panic("Dispose before End, or after it was confirmed")
	}
	if b.OnDispose != nil {
		if err := b.OnDispose(ctx, s); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.scopes, s.Spec.ID)
	return nil
}

// Connect implements sessions.Scope.
func (s *Scope) Connect(context.Context) (devtools.Conn, error) {
	s.called("Connect")
	s.connections.Add(1)
	e := &echo{Echo: testconn.NewEcho(), scope: s}
	context.AfterFunc(s.ctx, func() { e.End(s.end) })
	return e, nil
}

func (s *Scope) called(method string) {
	if s.browsers.OnConn != nil {
		s.browsers.OnConn(method)
	}
}

// LastWords is a command that ends its lease as Browser.close does, with its echo still queued.
const LastWords = `{"id":1,"method":"Browser.close"}`

type echo struct {
	*testconn.Echo
	scope *Scope
}

func (e *echo) Send(ctx context.Context, command []byte) error {
	e.scope.called("Send")
	last := string(command) == LastWords
	err := e.Echo.Send(ctx, command)
	if last && err == nil {
		e.scope.Fail(lease.End{Reason: lease.Released, Message: "Browser.close"})
	}
	return err
}

func (e *echo) Recv(ctx context.Context) ([]byte, error) {
	message, err := e.Echo.Recv(ctx)
	if err == nil {
		e.scope.called("Recv")
	}
	return message, err
}

func (e *echo) Close() error {
	e.scope.called("Close")
	if !wait.IsOver(e.Closed()) {
		e.scope.connections.Add(-1)
	}
	return e.Echo.Close()
}
