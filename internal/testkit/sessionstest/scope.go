package sessionstest

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools"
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
	ended       chan struct{}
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
	s.end = end
	close(s.ended)
}

// Ended returns what End was given, or nil.
func (s *Scope) Ended() *lease.End {
	select {
	case <-s.ended:
		return &s.end
	default:
		return nil
	}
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
	return &echo{scope: s, queue: make(chan []byte, 64), closed: make(chan struct{})}, nil
}

func (s *Scope) called(method string) {
	if s.browsers.OnConn != nil {
		s.browsers.OnConn(method)
	}
}

// LastWords is a command that ends its lease as Browser.close does, with its echo still queued.
const LastWords = `{"id":1,"method":"Browser.close"}`

type echo struct {
	scope  *Scope
	queue  chan []byte
	once   sync.Once
	closed chan struct{}
}

func (e *echo) Send(ctx context.Context, command []byte) error {
	e.scope.called("Send")
	last := string(command) == LastWords
	select {
	case e.queue <- command:
	case <-e.closed:
		return io.ErrClosedPipe
	case <-ctx.Done():
		return ctx.Err()
	}
	if last {
		e.scope.Fail(lease.End{Reason: lease.Released, Message: "Browser.close"})
	}
	return nil
}

func (e *echo) Recv(ctx context.Context) ([]byte, error) {
	select {
	case message := <-e.queue:
		e.scope.called("Recv")
		return message, nil
	case <-e.scope.ended:
		if len(e.queue) > 0 {
			return <-e.queue, nil
		}
		return nil, e.scope.end
	case <-e.closed:
		return nil, io.ErrClosedPipe
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (e *echo) Close() error {
	e.scope.called("Close")
	e.once.Do(func() {
		e.scope.connections.Add(-1)
		close(e.closed)
	})
	return nil
}
