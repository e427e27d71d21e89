package devtools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
)

var errTargetClosed = errors.New("the page was closed")

// pageConn makes one flat session of a browser connection look like a connection to that page.
type pageConn struct {
	Conn
	session  string
	detached bool
}

func (e Endpoint) connectPage(ctx context.Context, targetID string) (Conn, error) {
	conn, err := e.connectShared(ctx)
	if err != nil {
		return nil, err
	}
	var attached struct{ SessionID string }
	if err := call(ctx, conn, "Target.attachToTarget", params{"targetId": targetID, "flatten": true}, &attached); err != nil {
		_ = conn.Close()
		return nil, refusedAs(http.StatusNotFound, err)
	}
	return &pageConn{Conn: conn, session: attached.SessionID}, nil
}

// Send addresses a command to the page, unless it names a session of its own. A malformed one goes on as it is, for
// the browser to answer.
func (p *pageConn) Send(ctx context.Context, command []byte) error {
	if found, ok := findSession(command); ok && found.id == "" {
		id, _ := json.Marshal(p.session)
		command = found.removeFrom(command)
		body := bytes.TrimSpace(bytes.TrimSpace(command)[1:])
		if body[0] != '}' {
			id = append(id, ',')
		}
		command = slices.Concat([]byte(`{"sessionId":`), id, body)
	}
	return p.Conn.Send(ctx, command)
}

func (p *pageConn) Recv(ctx context.Context) ([]byte, error) {
	for !p.detached {
		message, err := p.Conn.Recv(ctx)
		if err != nil {
			return nil, err
		}
		switch found, _ := findSession(message); found.id {
		case p.session:
			return found.removeFrom(message), nil
		case "":
			if message = p.fromBrowser(message); message != nil {
				return message, nil
			}
		default:
			return message, nil // of a frame or a worker that the client attached to
		}
	}
	return nil, errTargetClosed
}

// fromBrowser returns what the client should see of a message of the browser's own session, if anything.
func (p *pageConn) fromBrowser(message []byte) []byte {
	var event struct {
		Method string
		Params struct{ SessionID string }
	}
	if json.Unmarshal(message, &event) != nil || event.Method == "" {
		return message // the answer to a malformed command
	}
	if p.detached = event.Method == "Target.detachedFromTarget" && event.Params.SessionID == p.session; p.detached {
		return []byte(`{"method":"Inspector.detached","params":{"reason":"target_closed"}}`)
	}
	return nil
}

// sessionMember is a message's sessionId and its place, with the comma before it if there is one.
type sessionMember struct {
	id         string
	start, end int64
}

// findSession reports false if message is not a JSON object.
func findSession(message []byte) (found sessionMember, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(message))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return found, false
	}
	for start := decoder.InputOffset(); decoder.More(); start = decoder.InputOffset() {
		key, err := decoder.Token()
		var value any = new(json.RawMessage)
		if key == "sessionId" {
			value = &found.id
		}
		if err != nil || decoder.Decode(value) != nil {
			return sessionMember{}, false
		}
		if key == "sessionId" {
			found.start, found.end = start, decoder.InputOffset()
		}
	}
	_, err := decoder.Token()
	return found, err == nil
}

// removeFrom changes message in place, and leaves its other bytes as they are.
func (m sessionMember) removeFrom(message []byte) []byte {
	if m.end == 0 {
		return message
	}
	rest := message[m.end:]
	if bytes.TrimSpace(message[m.start:])[0] != ',' {
		rest = bytes.TrimPrefix(bytes.TrimSpace(rest), []byte(","))
	}
	return append(message[:m.start], rest...)
}
