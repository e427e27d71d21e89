package cdp

import (
	"context"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Params is the parameters of one of the broker's own commands.
type Params map[string]any

// FrameTree is a document and its frames, as Page.getFrameTree gives them.
type FrameTree struct {
	Frame       Frame
	ChildFrames []FrameTree
}

// Frame is one frame of a FrameTree.
type Frame struct{ ID, ParentID, URL, SecurityOrigin, DomainAndRegistry string }

// Session is one CDP session of a connection. The root session has no ID.
type Session struct {
	Conn *Conn
	ID   string
}

// Post is Conn.Post on this session.
func (s Session) Post(method string, params any, done Handler) {
	s.Conn.Post(s.ID, method, params, done)
}

// Call is Conn.Call on this session.
func (s Session) Call(ctx context.Context, method string, params, result any) error {
	return s.Conn.Call(ctx, s.ID, method, params, result)
}

// Exchange sends a command, and handles its reply like a Handler, even if the caller has given up by then. So what the
// command made is always recorded.
func (s Session) Exchange(ctx context.Context, method string, params any, handle func(envelope.Message) error) error {
	handled := make(chan error, 1)
	s.Post(method, params, func(reply envelope.Message) { handled <- handle(reply) })
	return s.Conn.Await(ctx, handled)
}

// Await waits for what a Handler sends, which none does after the connection has ended.
func (c *Conn) Await(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// Over makes a Transport of a client's connection.
func Over(conn devtools.Conn) Transport { return over{conn} }

type over struct{ devtools.Conn }

func (o over) Read() ([]byte, error)      { return o.Recv(context.Background()) }
func (o over) Write(message []byte) error { return o.Send(context.Background(), message) }
func (o over) Size(message []byte) int    { return len(message) }
