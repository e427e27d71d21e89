// Package testconn gives tests CDP connections: one that the test scripts, and a plain WebSocket client.
package testconn

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

// Echo is a devtools.Conn that answers each command with its own bytes.
type Echo struct {
	messages chan []byte
	ended    context.Context
	end      context.CancelCauseFunc
	closed   context.Context
	close    context.CancelFunc
}

// NewEcho returns an Echo that holds up to 1,024 unread messages.
func NewEcho() *Echo {
	e := &Echo{messages: make(chan []byte, 1024)}
	e.ended, e.end = context.WithCancelCause(context.Background())
	e.closed, e.close = context.WithCancel(context.Background())
	return e
}

// Send queues command for Recv.
func (e *Echo) Send(ctx context.Context, command []byte) error {
	select {
	case e.messages <- command:
		return nil
	case <-e.ended.Done():
		return context.Cause(e.ended)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Recv returns the queued messages, and then End's cause.
func (e *Echo) Recv(ctx context.Context) ([]byte, error) {
	select {
	case message := <-e.messages:
		return message, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-e.ended.Done():
		if len(e.messages) > 0 {
			return <-e.messages, nil
		}
		return nil, context.Cause(e.ended)
	}
}

// End ends the connection from the browser's side.
func (e *Echo) End(cause error) { e.end(cause) }

// Close ends it from the client's side.
func (e *Echo) Close() error {
	e.end(net.ErrClosed)
	e.close()
	return nil
}

// Closed is closed by Close.
func (e *Echo) Closed() <-chan struct{} { return e.closed.Done() }

// Socket is a devtools.Conn on a WebSocket. Only Close interrupts it.
type Socket struct {
	net.Conn
	in io.Reader
}

// Dial connects to a ws:// URL.
func Dial(ctx context.Context, url string) (*Socket, error) {
	conn, early, _, err := ws.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	if early != nil {
		return &Socket{conn, early}, nil
	}
	return &Socket{conn, conn}, nil
}

// MustDial is Dial for a socket that closes with the test.
func MustDial(t testing.TB, url string) *Socket {
	t.Helper()
	socket, err := Dial(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

// Send writes one text frame.
func (s *Socket) Send(_ context.Context, command []byte) error {
	return wsutil.WriteClientText(s.Conn, command)
}

// ReadFrame reads one frame, as it was sent.
func ReadFrame(in io.Reader) (frame ws.Frame, err error) {
	if frame.Header, err = ws.ReadHeader(in); err == nil {
		frame.Payload = make([]byte, frame.Header.Length)
		_, err = io.ReadFull(in, frame.Payload)
	}
	return frame, err
}

// Recv reads one message. A close frame gives a wsutil.ClosedError.
func (s *Socket) Recv(context.Context) ([]byte, error) {
	frame, err := ReadFrame(s.in)
	if frame.Header.OpCode == ws.OpClose {
		code, reason := ws.ParseCloseFrameData(frame.Payload)
		return nil, wsutil.ClosedError{Code: code, Reason: reason}
	}
	return frame.Payload, err
}

// Call sends a command and returns the first message that is not an event.
func (s *Socket) Call(t testing.TB, command string) string {
	t.Helper()
	err := s.Send(t.Context(), []byte(command))
	for err == nil {
		var message []byte
		var event struct{ Method string }
		if message, err = s.Recv(t.Context()); err == nil {
			if _ = json.Unmarshal(message, &event); event.Method == "" {
				return string(message)
			}
		}
	}
	t.Fatalf("%.100s: %v", command, err)
	return ""
}
