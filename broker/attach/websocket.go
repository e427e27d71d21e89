package attach

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/gobwas/ws"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/sys/websocket"
)

// maxIncoming is more than Chrome or Node.js can send as one message.
const maxIncoming = 1 << 30

// socket is the transport over a WebSocket.
type socket struct {
	quoter
	conn   net.Conn
	frames *websocket.Conn

	pings     chan []byte // answered apart, so that reading never waits for a long write
	stopPongs func()
	closing   sync.Once
}

func (w web) openSocket(ctx context.Context, u *url.URL) (*socket, error) {
	a, err := w.get(ctx, u, http.Header{
		"Connection":            {"Upgrade"},
		"Upgrade":               {"websocket"},
		"Sec-WebSocket-Version": {"13"},
		"Sec-WebSocket-Key":     {base64.StdEncoding.EncodeToString([]byte(rand.Text()[:16]))},
	})
	if err != nil {
		return nil, err
	}
	if a.status != http.StatusSwitchingProtocols {
		return nil, a.refusal("the WebSocket handshake")
	}
	s := &socket{quoter: a.quoter, conn: a.conn, pings: make(chan []byte, 1)}
	s.frames = websocket.New(ws.StateClientSide, a.upgraded, a.conn, s.control)
	s.stopPongs = wait.Background(s.answerPings)
	return s, nil
}

func (s *socket) Read() ([]byte, error) {
	message, err := s.frames.Read(maxIncoming)
	return message, dropped(err)
}

func (s *socket) control(op ws.OpCode, payload []byte) error {
	if op == ws.OpClose {
		code, reason := ws.ParseCloseFrameData(payload)
		return fmt.Errorf("%w (%s)", errClosedByEndpoint, s.quote(fmt.Sprint("code ", code, " ", reason)))
	}
	if op == ws.OpPing {
		select {
		case <-s.pings: // Only the latest needs an answer.
		default:
		}
		s.pings <- payload
	}
	return nil
}

var errClosedByEndpoint = errors.New("the endpoint closed the connection")

func dropped(err error) error {
	if err == nil || errors.Is(err, errClosedByEndpoint) {
		return err
	}
	return fmt.Errorf("the connection dropped: %w", err)
}

func (s *socket) answerPings(ctx context.Context) {
	for payload := wait.Receive(ctx, s.pings); ctx.Err() == nil; payload = wait.Receive(ctx, s.pings) {
		_ = s.frames.Send(ws.OpPong, payload)
	}
}

func (s *socket) Write(message []byte) error { return dropped(s.frames.Write(message)) }

func (s *socket) Size(message []byte) int { return len(message) }

func (s *socket) Close() error {
	s.closing.Do(func() {
		// A hosted browser may be kept, and billed, for a client that left without a word. The deadline also
		// interrupts a write that is stuck.
		_ = s.conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		s.frames.SendClose(ws.StatusNormalClosure, "")
		_ = s.conn.Close()
		s.stopPongs()
	})
	return nil
}
