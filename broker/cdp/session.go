package cdp

import "context"

// Params is the parameters of one of the broker's own commands.
type Params map[string]any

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
