package attach

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/gobwas/ws"
)

// maxIncoming is more than Chrome or Node.js can send as one message.
const maxIncoming = 1 << 30

// socket is the transport over a WebSocket.
type socket struct {
	quoter
	conn   net.Conn
	reader *bufio.Reader

	writing sync.Mutex
	writer  *bufio.Writer

	pings   chan []byte // answered apart, so that reading never waits for a long write
	closed  chan struct{}
	ponging sync.WaitGroup
	closing sync.Once
}

func (w web) openSocket(ctx context.Context, u *url.URL) (*socket, error) {
	key := make([]byte, 16)
	_, _ = rand.Read(key)
	a, err := w.get(ctx, u, http.Header{
		"Connection":            {"Upgrade"},
		"Upgrade":               {"websocket"},
		"Sec-WebSocket-Version": {"13"},
		"Sec-WebSocket-Key":     {base64.StdEncoding.EncodeToString(key)},
	})
	if err != nil {
		return nil, err
	}
	if a.status != http.StatusSwitchingProtocols {
		return nil, a.refusal("the WebSocket handshake")
	}
	s := &socket{
		quoter: a.quoter, conn: a.conn, reader: a.reader, writer: bufio.NewWriter(a.conn),
		pings: make(chan []byte, 1), closed: make(chan struct{}),
	}
	s.ponging.Go(s.answerPings)
	return s, nil
}

func (s *socket) Read() ([]byte, error) {
	var message []byte
	for {
		header, err := ws.ReadHeader(s.reader)
		if err != nil {
			return nil, dropped(err)
		}
		if header.Masked || header.Rsv != 0 || header.Length > int64(maxIncoming-len(message)) {
			return nil, errors.New("the endpoint sent a WebSocket frame that is not valid or is too large")
		}
		start, size := len(message), int(header.Length)
		message = slices.Grow(message, size)[:start+size]
		if _, err := io.ReadFull(s.reader, message[start:]); err != nil {
			return nil, dropped(err)
		}
		if header.OpCode.IsControl() {
			if err := s.control(header.OpCode, slices.Clone(message[start:])); err != nil {
				return nil, err
			}
			message = message[:start]
		} else if header.Fin {
			return message, nil
		}
	}
}

func (s *socket) control(op ws.OpCode, payload []byte) error {
	if op == ws.OpClose {
		code, reason := ws.ParseCloseFrameData(payload)
		return fmt.Errorf("the endpoint closed the connection (%s)", s.quote(fmt.Sprint("code ", code, " ", reason)))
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

func dropped(err error) error { return fmt.Errorf("the connection dropped: %w", err) }

func (s *socket) answerPings() {
	for {
		select {
		case payload := <-s.pings:
			_ = s.writeFrame(ws.NewPongFrame(payload))
		case <-s.closed:
			return
		}
	}
}

// Write sends one frame, whatever its size: Chrome refuses fragments.
func (s *socket) Write(message []byte) error { return s.writeFrame(ws.NewTextFrame(message)) }

func (s *socket) writeFrame(frame ws.Frame) error {
	frame = ws.MaskFrameInPlace(frame)
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = ws.WriteFrame(s.writer, frame) // Flush repeats its error.
	if err := s.writer.Flush(); err != nil {
		return dropped(err)
	}
	return nil
}

func (s *socket) Size(message []byte) int { return len(message) }

func (s *socket) Close() error {
	s.closing.Do(func() {
		// A hosted browser may be kept, and billed, for a client that left without a word. The deadline also
		// interrupts a write that is stuck.
		_ = s.conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		_ = s.writeFrame(ws.NewCloseFrame(ws.NewCloseFrameBody(ws.StatusNormalClosure, "")))
		_ = s.conn.Close()
		close(s.closed)
		s.ponging.Wait()
	})
	return nil
}
