package extension

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

const (
	maxGreeting = 1 << 10
	maxMessage  = 1 << 30 // more than a string of JavaScript holds
)

// socket is the WebSocket to the extension, as a cdp.Transport.
type socket struct {
	conn    net.Conn
	reader  wsutil.Reader
	writing sync.Mutex
	writer  *bufio.Writer
}

func upgrade(w http.ResponseWriter, r *http.Request) (*socket, error) {
	conn, buffered, _, err := ws.UpgradeHTTP(r, w)
	if err != nil {
		if conn != nil {
			_ = conn.Close()
		}
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	reader := wsutil.Reader{Source: bufio.NewReader(conn), State: ws.StateServerSide}
	return &socket{conn: conn, reader: reader, writer: buffered.Writer}, nil
}

// read ignores pings, which no browser sends.
func (s *socket) read(limit int64) ([]byte, error) {
	for {
		header, err := s.reader.NextFrame()
		if err != nil {
			return nil, err
		}
		message, err := io.ReadAll(io.LimitReader(&s.reader, limit+1))
		switch {
		case err != nil:
			return nil, err
		case int64(len(message)) > limit:
			return nil, fmt.Errorf("a message has more than %d bytes", limit)
		case header.OpCode == ws.OpClose:
			return nil, io.EOF
		case header.OpCode.IsData():
			return message, nil
		}
	}
}

func (s *socket) hear() (g greeting, err error) {
	message, err := s.read(maxGreeting)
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
	message, err := s.read(maxMessage)
	return message, disconnected(err)
}

func (s *socket) Write(message []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = ws.WriteFrame(s.writer, ws.NewTextFrame(message)) // Flush repeats its error
	return disconnected(s.writer.Flush())
}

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
