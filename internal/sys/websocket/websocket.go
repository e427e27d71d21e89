// Package websocket frames the messages of a connection whose handshake is done, for either side. It sends no ping
// and no fragment, which Chrome, go-rod and chromedp cannot take.
package websocket

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gobwas/ws"
)

const readBuffer = 64 << 10

// Conn has one reader, and any number of writers.
type Conn struct {
	side      ws.State
	in        *bufio.Reader
	scratch   [ws.MaxHeaderSize]byte
	onControl func(op ws.OpCode, payload []byte) error

	writing sync.Mutex
	out     io.Writer
	header  bytes.Buffer
	closed  bool // a close frame has been sent
}

// New takes the function that hears of control frames. Its error ends a read.
func New(side ws.State, in io.Reader, out io.Writer, onControl func(op ws.OpCode, payload []byte) error) *Conn {
	return &Conn{side: side, in: bufio.NewReaderSize(in, readBuffer), out: out, onControl: onControl}
}

// Collector takes a message in pieces.
type Collector interface {
	// Expect comes before a frame of that size.
	Expect(size int64) error
	// Add must not keep the piece.
	Add(piece []byte)
}

// ReadInto reads one message. A frame that breaks the protocol gives a ws.ProtocolError.
func (c *Conn) ReadInto(message Collector) error {
	for state := c.side; ; {
		header, err := ws.ReadHeaderBuffer(c.in, c.scratch[:])
		if err != nil {
			return err
		}
		if err := ws.CheckHeader(header, state); err != nil {
			return err
		}
		if header.OpCode.IsControl() {
			if err := c.control(header); err != nil {
				return err
			}
			continue
		}
		if err := c.payload(header, message); err != nil || header.Fin {
			return err
		}
		state = state.Set(ws.StateFragmented)
	}
}

// Read returns one message of up to limit bytes.
func (c *Conn) Read(limit int64) ([]byte, error) {
	message := bounded{limit: limit}
	err := c.ReadInto(&message)
	return message.data, err
}

func (c *Conn) control(header ws.Header) error {
	body := bounded{limit: ws.MaxControlFramePayloadSize}
	if err := c.payload(header, &body); err != nil {
		return err
	}
	return c.onControl(header.OpCode, body.data)
}

func (c *Conn) payload(header ws.Header, into Collector) error {
	if err := into.Expect(header.Length); err != nil {
		return err
	}
	for done := int64(0); done < header.Length; {
		piece, err := c.in.Peek(int(min(header.Length-done, readBuffer)))
		if err != nil {
			return err
		}
		if header.Masked {
			ws.Cipher(piece, header.Mask, int(done%4))
		}
		into.Add(piece)
		done += int64(len(piece))
		_, _ = c.in.Discard(len(piece))
	}
	return nil
}

type bounded struct {
	data  []byte
	limit int64
}

func (b *bounded) Expect(size int64) error {
	if size > b.limit-int64(len(b.data)) {
		return fmt.Errorf("a message has more than %d bytes", b.limit)
	}
	b.data = slices.Grow(b.data, int(size))
	return nil
}

func (b *bounded) Add(piece []byte) { b.data = append(b.data, piece...) }

// Write sends a text message. A client's is masked in place.
func (c *Conn) Write(message []byte) error { return c.Send(ws.OpText, message) }

// Send writes one frame. On a socket that is one system call and no copy.
func (c *Conn) Send(op ws.OpCode, payload []byte) error {
	frame := ws.NewFrame(op, true, payload)
	if c.side.ClientSide() {
		frame = ws.MaskFrameInPlace(frame)
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	c.closed = op == ws.OpClose
	c.header.Reset()
	if err := ws.WriteHeader(&c.header, frame.Header); err != nil {
		return err
	}
	buffers := net.Buffers{c.header.Bytes(), frame.Payload}
	_, err := buffers.WriteTo(c.out)
	return err
}

// SendClose is the last frame. Nobody is left to hear if it fails.
func (c *Conn) SendClose(code ws.StatusCode, reason string) {
	_ = c.Send(ws.OpClose, ws.NewCloseFrameBody(code, reason))
}

// IsHandshake reports whether a request asks for a WebSocket.
func IsHandshake(r *http.Request) bool {
	upgrades := r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
	return upgrades && r.Header.Get("Sec-WebSocket-Key") != ""
}
