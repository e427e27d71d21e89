package scope

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/backlog"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	maxConnections = 64
	maxUnanswered  = 100_000 // commands of one connection
	maxAside       = 64      // commands of one connection that wait for a hook
)

var errDetached = errors.New("the browser ended the connection's session")

// connection is one CDP client of a lease. It has a browser session of its own upstream, which it sees as its root,
// so that all it has attached to or granted ends with it.
type connection struct {
	scope       *Scope
	root        *session
	browserInfo json.RawMessage // the TargetInfo of its root
	outbox      *backlog.Queue
	ctx         context.Context
	cancel      context.CancelCauseFunc
	aside       chan struct{}
	unanswered  atomic.Int32
	leftTraces  atomic.Bool // on its root, which then cannot serve another connection

	sessions map[string]*session // by alias; guarded by browser.mu
}

// Connect opens one more client connection.
func (s *Scope) Connect(ctx context.Context) (devtools.Conn, error) {
	c := &connection{scope: s, aside: make(chan struct{}, maxAside), sessions: map[string]*session{}}
	c.ctx, c.cancel = context.WithCancelCause(s.ctx)
	c.outbox = s.clients.backlog.NewQueue()
	if err := c.openRoot(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// adopt makes a browser session the connection's root, or ends it.
func (c *connection) adopt(id string) error {
	s := c.scope
	err := context.Cause(c.ctx)
	if err == nil && len(s.clients.connections) >= maxConnections {
		err = refuse.Limit.Errorf("a lease may have %d connections at once", maxConnections)
	}
	if err != nil {
		s.browser.detach(id, "")
		return err
	}
	c.root = &session{id: id, scope: s, connection: c}
	c.sessions[""] = c.root
	s.browser.sessions.Add(c.root.id, "", c.root)
	s.clients.connections[c] = struct{}{}
	s.clients.sessions++
	return nil
}

// Send rules on a command, and passes it on or answers it. It fails only when the connection has ended.
func (c *connection) Send(_ context.Context, data []byte) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	c.scope.browser.config.Metrics.ToBrowser.Count(data)
	c.scope.clients.commands.Add(1)
	parsed, fault := envelope.ParseCommand(data)
	command := &Command{Method: parsed.Method, scope: c.scope, connection: c, request: parsed}
	c.unanswered.Add(1)
	if fault == nil {
		fault = command.findSession()
	}
	if fault != nil {
		command.fail(fault)
		return nil
	}
	command.run()
	return nil
}

func (c *Command) findSession() *envelope.Error {
	c.scope.browser.mu.Lock()
	defer c.scope.browser.mu.Unlock()
	c.session = c.connection.sessions[c.request.SessionID]
	if c.session == nil {
		c.request.SessionID = "" // Chrome gives this error on the root session
		return cdp.NoSession
	}
	if c.connection.unanswered.Load() > maxUnanswered {
		return refusal("a connection may have %d commands waiting for their replies", maxUnanswered)
	}
	c.upstream = c.session.id
	if t := c.session.target; t != nil {
		c.TargetID, c.ContextID = t.ID, t.Context
	}
	return nil
}

func (c *connection) deliver(m envelope.Message) { c.push(m.Bytes()) }

func (c *connection) push(data []byte) {
	c.scope.browser.config.Metrics.ToClient.Count(data)
	c.outbox.Push(data)
}

// Recv returns the next reply or event, and after the last one why the connection ended.
func (c *connection) Recv(ctx context.Context) ([]byte, error) { return c.outbox.Pop(ctx) }

// Close ends the client's sessions, and the contexts that it asked to go with them.
func (c *connection) Close() error {
	c.cancel(net.ErrClosed)
	c.outbox.Discard(net.ErrClosed)
	return c.scope.locked(func() error {
		// An ended lease keeps its pages as they are for the hooks, until Dispose.
		if c.root != nil && c.scope.ending == nil {
			c.closeRoot()
		}
		return nil
	})
}
