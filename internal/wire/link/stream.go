package link

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// gRPC's own windows. Fixed ones let a large message flow at full speed from its first byte, and spare each round trip
// the pings with which gRPC would otherwise measure the link. It gives room back a quarter at a time, so they exceed a
// link's.
const (
	StreamWindow     = Window * 3 / 2
	ConnectionWindow = 4 * Window
)

// Stream is one Devtools or Link stream, after its opening message.
type Stream interface {
	Send(*v1.Frame) error
	Recv() (*v1.Frame, error)
}

// Frames is a gRPC stream as a Stream. wrap puts a frame into a message of the stream's.
func Frames[In interface{ GetFrame() *v1.Frame }, Out any](stream interface {
	Send(Out) error
	Recv() (In, error)
}, wrap func(*v1.Frame) Out,
) Stream {
	return frames{
		send: func(frame *v1.Frame) error { return stream.Send(wrap(frame)) },
		recv: func() (*v1.Frame, error) {
			message, err := stream.Recv()
			if err == nil && message.GetFrame() == nil {
				err = fmt.Errorf("%w: only the first message of a stream may be other than a frame", ErrProtocol)
			}
			return message.GetFrame(), err
		},
	}
}

type frames struct {
	send func(*v1.Frame) error
	recv func() (*v1.Frame, error)
}

func (f frames) Send(frame *v1.Frame) error { return f.send(frame) }
func (f frames) Recv() (*v1.Frame, error)   { return f.recv() }

// DevtoolsFrames is the broker's end of a Devtools stream.
func DevtoolsFrames(stream v1.LeaseService_DevtoolsServer) Stream {
	return Frames(stream, func(frame *v1.Frame) *v1.DevtoolsResponse { return &v1.DevtoolsResponse{Frame: frame} })
}

var (
	errReplaced = errors.New("a newer stream has resumed the connection")
	errFinished = errors.New("both sides have ended the connection")
)

// attachment is one stream's turn at a connection. Conn.mu guards its flags.
type attachment struct {
	ctx               context.Context
	cancel            context.CancelCauseFunc
	canWrite, canRead signal

	greeted bool // the first frame, which has only an acknowledgement, is out
	endSent bool
}

// Run moves frames over stream, in place of any earlier stream. The other side has said that it has received the
// given number of bytes; 0 is always safe. Run returns nil once both sides have ended the connection. After an error
// other than ErrProtocol or Abort's, a new stream can resume it.
//
// The caller must end the stream when Run returns. A gRPC handler can interrupt its stream only by returning, so Run
// cannot wait for its two goroutines, which may be blocked in it. They leave the connection alone from then on.
func (c *Conn) Run(ctx context.Context, stream Stream, received uint64) error {
	a := &attachment{canWrite: newSignal(), canRead: newSignal()}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	defer a.cancel(nil)
	if err := c.attach(a, received); err != nil {
		return err
	}
	go func() { a.cancel(c.write(a, stream)) }()
	go func() { a.cancel(c.read(a, stream)) }()
	<-a.ctx.Done()

	err := context.Cause(a.ctx)
	c.mu.Lock()
	if c.stream == a {
		c.stream = nil
	}
	c.mu.Unlock()
	if errors.Is(err, ErrProtocol) {
		c.Abort(err)
	}
	if errors.Is(err, errFinished) {
		return nil
	}
	return err
}

func (c *Conn) attach(a *attachment, received uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.out.acknowledge(received); err != nil {
		return err
	}
	if c.stream != nil {
		c.stream.cancel(errReplaced)
	}
	c.stream = a
	c.out.rewind()
	c.canSend.raise()
	return nil
}

func (c *Conn) write(a *attachment, stream Stream) error {
	for {
		frame, err := c.nextFrame(a)
		switch {
		case err != nil:
			return err
		case frame == nil:
			wait.On(a.ctx, a.canWrite)
		case stream.Send(frame) != nil:
			<-a.ctx.Done() // gRPC gives the cause to Recv, after any frames that are still to be read
		}
	}
}

// nextFrame returns nil if there is nothing to send now.
func (c *Conn) nextFrame(a *attachment) (*v1.Frame, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := a.ctx.Err(); err != nil {
		return nil, err
	}
	var frame *v1.Frame
	switch {
	case !a.greeted:
		a.greeted, frame = true, &v1.Frame{}
	case a.endSent && c.over:
		return nil, errFinished
	case !a.endSent && c.end != nil && c.out.drained():
		a.endSent, frame = true, &v1.Frame{Offset: c.out.total, End: c.end}
	case !a.endSent:
		frame = c.out.frame()
		if frame == nil && c.in.ackDue() {
			frame = &v1.Frame{}
		}
	}
	if frame != nil {
		frame.Ack, c.in.told = c.in.ack, c.in.ack
	}
	return frame, nil
}

func (c *Conn) read(a *attachment, stream Stream) error {
	for {
		frame, err := stream.Recv()
		if err != nil {
			return err
		}
		overrun, err := c.accept(a, frame)
		if err != nil {
			return err
		}
		if frame.GetEnd() != nil {
			_, _ = stream.Recv() // nothing may follow; this lasts until the stream ends
			return errFinished
		}
		for overrun && a.ctx.Err() == nil {
			wait.On(a.ctx, a.canRead)
			c.mu.Lock()
			overrun = c.in.overrun()
			c.mu.Unlock()
		}
	}
}

func (c *Conn) accept(a *attachment, frame *v1.Frame) (overrun bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := a.ctx.Err(); err != nil {
		return false, err
	}
	blocked := !c.out.hasRoom()
	if err := errors.Join(c.out.acknowledge(frame.GetAck()), c.in.push(frame)); err != nil {
		return false, err
	}
	if blocked {
		c.canSend.raise()
	}
	if blocked || c.in.ackDue() {
		a.canWrite.raise()
	}
	if len(c.in.messages) > 0 {
		c.canRecv.raise()
	}
	if frame.GetEnd() != nil {
		return false, c.acceptEnd(frame)
	}
	return c.in.overrun(), nil
}

// acceptEnd answers an end with an end. The other side reads nothing else now, so what we still had for it goes.
func (c *Conn) acceptEnd(frame *v1.Frame) error {
	if c.err == nil && frame.GetOffset() > c.in.received {
		return fmt.Errorf("%w: it ends at %d bytes, but %d came before", ErrProtocol, frame.GetOffset(), c.in.received)
	}
	c.out.discard()
	c.over = true
	c.stop(&EndError{frame.GetEnd()}, &v1.ConnectionEnd{})
	return nil
}
