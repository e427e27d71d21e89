package devtools

import (
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // the WebSocket handshake is defined with it
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/gobwas/ws"

	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/websocket"
)

const acceptSuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" // RFC 6455, section 1.3

// serveWebSocket connects before it upgrades, so that a refusal can be an HTTP error, which clients show.
// The handshake is by hand because go-rod's key is not the 24 characters that the library insists on.
func serveWebSocket(
	w http.ResponseWriter, r *http.Request, connect func(context.Context) (Conn, error), goodbye func(),
) error {
	if !websocket.IsHandshake(r) {
		w.Header().Set("Upgrade", "websocket")
		return httpError{http.StatusUpgradeRequired, "this is a CDP WebSocket: give the URL to a client such as Playwright"}
	}
	conn, err := connect(r.Context())
	if err != nil {
		return err
	}
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = conn.Close()
		return err
	}
	_ = socket.SetDeadline(time.Time{})
	accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + acceptSuffix)) //nolint:gosec // as above
	// If this write fails, so does the bridge's first read.
	_, _ = io.WriteString(socket, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"+
		"Sec-WebSocket-Accept: "+base64.StdEncoding.EncodeToString(accept[:])+"\r\n\r\n")

	// The server's own reader would end the request's context when the client closes.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	client, in := &webSocket{socket: socket, goodbye: goodbye}, io.MultiReader(bytes.NewReader(early), socket)
	client.frames = websocket.New(ws.StateServerSide, in, socket, client.control)
	_ = bridge(r.Context(), client, conn)
	return nil
}

// webSocket is a CDP client's.
type webSocket struct {
	socket  net.Conn
	frames  *websocket.Conn
	goodbye func() // may be nil
}

func (s *webSocket) read() ([]byte, error) {
	var message collector
	err := s.frames.ReadInto(&message)
	if fault, ok := errors.AsType[ws.ProtocolError](err); ok {
		s.frames.SendClose(ws.StatusProtocolError, fault.Error())
	}
	if err != nil {
		return nil, err
	}
	return message.command()
}

func (s *webSocket) write(message []byte) error { return s.frames.Write(message) }

func (s *webSocket) control(op ws.OpCode, payload []byte) error {
	if op == ws.OpPing {
		return s.frames.Send(ws.OpPong, payload)
	}
	if op != ws.OpClose {
		return nil
	}
	if s.goodbye != nil {
		s.goodbye()
	}
	_ = s.socket.SetWriteDeadline(time.Now().Add(grace)) // it may have stopped reading
	s.frames.SendClose(ws.StatusNormalClosure, "")
	return io.EOF
}

// finish sends no close frame, and neither does Chrome: go-rod would parse it as JSON and crash its process.
func (s *webSocket) finish(cause error) {
	_ = s.write(detachedEvent(cause))
	if socket, ok := s.socket.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite()
	}
}

func detachedEvent(cause error) []byte {
	reason := envelope.Marshal(params{"reason": cause.Error()})
	return envelope.Message{Method: "Inspector.detached", Params: reason}.Bytes()
}

func (s *webSocket) cut() { _ = s.socket.Close() }
