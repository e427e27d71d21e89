package devtools

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // the WebSocket handshake is defined with it
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gobwas/ws"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

const (
	acceptSuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" // RFC 6455, section 1.3
	readBuffer   = 32 << 10
)

// serveWebSocket connects before it upgrades, so that a refusal can be an HTTP error, which clients show.
// The handshake is by hand because go-rod's key is not the 24 characters that the library insists on.
func serveWebSocket(w http.ResponseWriter, r *http.Request, connect func(context.Context) (Conn, error), goodbye func()) error {
	key := r.Header.Get("Sec-WebSocket-Key")
	if r.Method != http.MethodGet || !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") || key == "" {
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
	accept := sha1.Sum([]byte(key + acceptSuffix)) //nolint:gosec // as above
	// If this write fails, so does the bridge's first read.
	_, _ = io.WriteString(socket, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"+
		"Sec-WebSocket-Accept: "+base64.StdEncoding.EncodeToString(accept[:])+"\r\n\r\n")

	// The server's own reader would end the request's context when the client closes.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	in := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(early), socket), readBuffer)
	_ = bridge(r.Context(), &webSocket{socket: socket, in: in, goodbye: goodbye}, conn)
	return nil
}

// webSocket sends whole text frames only, and never a ping: go-rod and chromedp cannot take anything else.
type webSocket struct {
	socket  net.Conn
	goodbye func() // may be nil

	in      *bufio.Reader
	scratch [ws.MaxHeaderSize]byte

	writing sync.Mutex
	header  bytes.Buffer
	closed  bool // a close frame has been sent
}

func (s *webSocket) read() ([]byte, error) {
	var message collector
	state := ws.StateServerSide
	for {
		header, err := ws.ReadHeaderBuffer(s.in, s.scratch[:])
		if err != nil {
			return nil, err
		}
		if err := ws.CheckHeader(header, state); err != nil {
			s.sendClose(ws.StatusProtocolError, err.Error())
			return nil, err
		}
		if header.OpCode.IsControl() {
			if err := s.control(header); err != nil {
				return nil, err
			}
			continue
		}
		if err := s.payload(header, &message); err != nil {
			return nil, err
		}
		if header.Fin {
			return message.command()
		}
		state = state.Set(ws.StateFragmented)
	}
}

func (s *webSocket) payload(header ws.Header, into *collector) error {
	into.expect(header.Length)
	for done := int64(0); done < header.Length; {
		piece, err := s.in.Peek(int(min(header.Length-done, readBuffer)))
		if err != nil {
			return err
		}
		ws.Cipher(piece, header.Mask, int(done%4))
		into.add(piece)
		done += int64(len(piece))
		_, _ = s.in.Discard(len(piece))
	}
	return nil
}

func (s *webSocket) control(header ws.Header) error {
	var body collector
	if err := s.payload(header, &body); err != nil {
		return err
	}
	if header.OpCode == ws.OpPing {
		return s.send(ws.OpPong, body.data)
	}
	if header.OpCode == ws.OpClose {
		if s.goodbye != nil {
			s.goodbye()
		}
		_ = s.socket.SetWriteDeadline(time.Now().Add(grace)) // it may have stopped reading
		s.sendClose(ws.StatusNormalClosure, "")
		return io.EOF
	}
	return nil
}

func (s *webSocket) write(message []byte) error { return s.send(ws.OpText, message) }

// send makes one system call and no copy.
func (s *webSocket) send(op ws.OpCode, payload []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	s.closed = op == ws.OpClose
	s.header.Reset()
	if err := ws.WriteHeader(&s.header, ws.Header{Fin: true, OpCode: op, Length: int64(len(payload))}); err != nil {
		return err
	}
	frame := net.Buffers{s.header.Bytes(), payload}
	_, err := frame.WriteTo(s.socket)
	return err
}

func (s *webSocket) sendClose(code ws.StatusCode, reason string) {
	_ = s.send(ws.OpClose, ws.NewCloseFrameBody(code, reason))
}

// finish sends no close frame, and neither does Chrome: go-rod would parse it as JSON and crash its process.
func (s *webSocket) finish(cause error) {
	_ = s.write(detachedEvent(cause))
	if socket, ok := s.socket.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite()
	}
}

func detachedEvent(cause error) []byte {
	return envelope.Message{Method: "Inspector.detached", Params: envelope.Marshal(params{"reason": cause.Error()})}.Bytes()
}

func (s *webSocket) cut() { _ = s.socket.Close() }
