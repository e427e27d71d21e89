package extension

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/gobwas/ws"

	"github.com/browserbroker/browserbroker/internal/sys/websocket"
)

const (
	maxGreeting = 1 << 10
	maxMessage  = 1 << 30 // more than a string of JavaScript holds
)

// socket is the WebSocket to the extension, as a cdp.Transport.
type socket struct {
	conn   net.Conn
	frames *websocket.Conn
}

func upgrade(w http.ResponseWriter, r *http.Request) (*socket, error) {
	conn, _, _, err := ws.UpgradeHTTP(r, w)
	if err != nil {
		if conn != nil {
			_ = conn.Close()
		}
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return &socket{conn, websocket.New(ws.StateServerSide, conn, conn, control)}, nil
}

// control ignores pings, which no browser sends.
func control(op ws.OpCode, _ []byte) error {
	if op == ws.OpClose {
		return io.EOF
	}
	return nil
}

func (s *socket) hear() (g greeting, err error) {
	message, err := s.frames.Read(maxGreeting)
	if err == nil {
		err = json.Unmarshal(message, &g)
	}
	return g, err
}

func (s *socket) say(g greeting) error {
	message, _ := json.Marshal(g) // strings and a number
	return s.Write(message)
}

func (s *socket) Read() ([]byte, error) {
	message, err := s.frames.Read(maxMessage)
	return message, disconnected(err)
}

func (s *socket) Write(message []byte) error { return disconnected(s.frames.Write(message)) }

func disconnected(err error) error {
	if err != nil {
		return fmt.Errorf("the extension has disconnected: %w", err)
	}
	return nil
}

func (s *socket) Size(message []byte) int { return len(message) }

func (s *socket) Close() error {
	_ = s.conn.Close() // it fails only the second time
	return nil
}
