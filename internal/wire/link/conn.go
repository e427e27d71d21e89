// Package link carries one connection over a series of Devtools or Link streams. Each direction is a numbered run of
// bytes, which its sender keeps until they are acknowledged. So a new stream can take up where a broken one stopped,
// and no message is lost, repeated or reordered.
//
// Conn is either end of a connection. Hub keeps the broker's ends.
package link

import (
	"context"
	"errors"
	"net"
	"sync"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	// DevtoolsWindow is how many bytes a side of a Devtools stream sends ahead of the other's acknowledgement.
	DevtoolsWindow = 4 << 20
	// Window is that of a Link stream, which carries bulk data. It fills 400 MB/s at a round trip of 40 ms.
	Window = 16 << 20
	// ackEvery is how many bytes earn an acknowledgement of their own, when no data goes the other way.
	ackEvery = 128 << 10
	// chunkBytes makes a frame fit gRPC's 32 KiB buffers. The next size is 1 MiB.
	chunkBytes = 32000
	// maxFrameBytes is the most data that the API allows in a frame.
	maxFrameBytes = 1 << 20
)

// ErrProtocol means that the other side broke the rules of the framing. It ends the connection.
var ErrProtocol = errors.New("bad frame")

// EndError is what a Conn returns once the other side has ended it.
type EndError struct{ End *v1.ConnectionEnd }

func (e *EndError) Error() string {
	if message := e.End.GetLeaseEnd().GetMessage() + e.End.GetMessage(); message != "" {
		return message
	}
	return "the other side closed the connection"
}

// Conn is one end of a connection, and a devtools.Conn. It moves data only while Run has a stream for it.
type Conn struct {
	mu     sync.Mutex
	out    outbox
	in     inbox
	stream *attachment       // the stream that may move data, if any
	end    *v1.ConnectionEnd // our last frame, once it is decided
	err    error             // why Send fails, and Recv after the last message
	over   bool              // no stream is needed any more

	// Fixed at the start, so mu does not guard them.
	canSend, canRecv signal
	ended            chan struct{} // closed when err is set
}

// NewConn returns an end that accepts messages of up to maxMessage bytes, or of any size if that is 0.
func NewConn(window uint64, maxMessage int) *Conn {
	return &Conn{
		in: inbox{window: window, limit: maxMessage}, out: outbox{window: window},
		canSend: newSignal(), canRecv: newSignal(), ended: make(chan struct{}),
	}
}

// Send queues one message. It blocks while a window of earlier ones is unacknowledged.
func (c *Conn) Send(ctx context.Context, message []byte) error {
	if len(message) == 0 {
		message = []byte(" ") // offsets cannot count an empty message, and to JSON this is the same
	}
	for {
		c.mu.Lock()
		err, room := c.err, c.out.hasRoom()
		if err == nil && room {
			c.out.push(message)
			c.wakeStream()
		}
		c.mu.Unlock()
		if err != nil || room {
			return err
		}
		if err := c.wait(ctx, c.canSend); err != nil {
			return err
		}
	}
}

// Recv returns the next message. After the last one it returns why the connection ended.
func (c *Conn) Recv(ctx context.Context) ([]byte, error) {
	for {
		c.mu.Lock()
		message, err := c.in.pop(), c.err
		if message != nil && c.in.ackDue() {
			c.wakeStream()
		}
		if message != nil && c.stream != nil {
			c.stream.canRead.raise()
		}
		c.mu.Unlock()
		if message != nil {
			return message, nil
		}
		if err != nil {
			return nil, err
		}
		if err := c.wait(ctx, c.canRecv); err != nil {
			return nil, err
		}
	}
}

// Answer queues a message for this end's own Recv, as if the other side had sent it.
func (c *Conn) Answer(message []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.in.queue(message)
		c.canRecv.raise()
	}
}

// Close is End with no reason.
func (c *Conn) Close() error {
	c.End(&v1.ConnectionEnd{})
	return nil
}

// End interrupts Send and Recv and drops what has not been read. The other side still gets every message that Send
// took, and then end, so Run must go on until it returns nil.
func (c *Conn) End(end *v1.ConnectionEnd) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.in.discard()
	c.stop(net.ErrClosed, end)
}

// Abort gives up on the other side. Recv returns the messages that have arrived, and then cause.
func (c *Conn) Abort(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop(cause, &v1.ConnectionEnd{Message: cause.Error()})
	c.out.discard()
	c.over = true
	if c.stream != nil {
		c.stream.cancel(cause)
	}
}

// Received is where a new stream should ask the other side to send on from.
func (c *Conn) Received() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.in.ack
}

// stop records the first cause of the end.
func (c *Conn) stop(cause error, end *v1.ConnectionEnd) {
	if c.err == nil {
		c.err, c.end = cause, end
		close(c.ended)
	}
	c.wakeStream()
	if c.stream != nil {
		c.stream.canRead.raise()
	}
}

func (c *Conn) wakeStream() {
	if c.stream != nil {
		c.stream.canWrite.raise()
	}
}

func (c *Conn) wait(ctx context.Context, s signal) error {
	select {
	case <-s:
	case <-c.ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// signal tells one waiting goroutine to look again.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() { wait.Offer(s, struct{}{}) }
