package devtools

import (
	"context"
	"errors"
	"net/http"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// errTargetClosed reaches the client as the reason of Inspector.detached, so it has Chrome's words.
var errTargetClosed = errors.New("target_closed")

// pageConn makes one flat session of a browser connection look like a connection to that page.
type pageConn struct {
	Conn
	session string
}

func (e Endpoint) connectPage(ctx context.Context, targetID string) (Conn, error) {
	conn, err := e.connectShared(ctx)
	if err != nil {
		return nil, err
	}
	session, err := Attach(ctx, conn, targetID)
	if err != nil {
		_ = conn.Close()
		return nil, refusedAs(http.StatusNotFound, err)
	}
	return &pageConn{Conn: conn, session: session}, nil
}

// Attach opens a flat session on a target, over a connection that nobody else uses yet.
func Attach(ctx context.Context, conn Conn, targetID string) (session string, err error) {
	var attached struct{ SessionID string }
	err = call(ctx, conn, "Target.attachToTarget", params{"targetId": targetID, "flatten": true}, &attached)
	return attached.SessionID, err
}

// Send addresses a command to the page, unless it names a session of its own. A malformed one goes on as it is, to be
// refused further up.
func (p *pageConn) Send(ctx context.Context, data []byte) error {
	if command, refusal := envelope.ParseCommand(data); refusal == nil && command.SessionID == "" {
		command.SessionID = p.session
		data = command.Bytes()
	}
	return p.Conn.Send(ctx, data)
}

func (p *pageConn) Recv(ctx context.Context) ([]byte, error) {
	for {
		data, err := p.Conn.Recv(ctx)
		if err != nil {
			return nil, err
		}
		switch message, _ := envelope.ParseMessage(data); {
		case message.SessionID == p.session:
			message.SessionID = ""
			return message.Bytes(), nil
		case message.SessionID != "" || message.Method == "":
			return data, nil // from a frame or a worker that the client attached to, or a refusal
		case message.Method == "Target.detachedFromTarget" &&
			envelope.ParseObject(message.Params).String("sessionId") == p.session:
			return nil, errTargetClosed
		}
	}
}
