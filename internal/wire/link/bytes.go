package link

import (
	"cmp"
	"context"
	"io"
	"net"

	"google.golang.org/protobuf/proto"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Chunks is either end of a connection to a driver.
type Chunks = Messages[v1.DriverChunk, v1.DriverChunk]

// Bytes makes a net.Conn of chunks. It calls onMark for each mark, after the bytes before it have been read. It calls
// onClose when the net.Conn has been closed, or the chunks have ended, and all that was written has been sent.
func Bytes(chunks Chunks, onMark func([]byte), onClose func()) net.Conn {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		for {
			chunk, err := chunks.Recv()
			if mark := chunk.GetMark(); mark != nil && onMark != nil {
				onMark(mark)
			}
			if data := chunk.GetData(); data != nil {
				_, err = far.Write(data)
			}
			if err != nil {
				return
			}
		}
	}()
	go func() {
		defer onClose()
		for buffer := make([]byte, 32<<10); ; {
			n, err := far.Read(buffer)
			if err != nil {
				return
			}
			_ = chunks.Send(&v1.DriverChunk{Data: buffer[:n]}) // Recv ends too, after what has arrived
		}
	}()
	return near
}

// Loop serves one stream within this process. It returns the worker's end, which lasts until serve returns or ctx ends.
func Loop[Request, Response any](
	ctx context.Context, serve func(Messages[Request, Response]) error,
) (worker Messages[Response, Request], stop func()) {
	ctx, end := context.WithCancelCause(ctx)
	const ahead = 1024 // both ends may send at once, up to the window of a file's transfer
	requests, responses, served := make(chan *Request, ahead), make(chan *Response, ahead), make(chan struct{})
	go func() {
		defer close(served)
		end(cmp.Or(serve(looped[Request, Response]{ctx, requests, responses}), io.EOF))
	}()
	return looped[Response, Request]{ctx, responses, requests}, func() {
		end(nil)
		<-served
	}
}

type looped[In, Out any] struct {
	ctx context.Context
	in  <-chan *In
	out chan<- *Out
}

func (l looped[In, Out]) Context() context.Context { return l.ctx }

// Send copies the message, whose sender may use its buffers again.
func (l looped[In, Out]) Send(message *Out) error {
	if !wait.Send(l.ctx, l.out, any(proto.Clone(any(message).(proto.Message))).(*Out)) {
		return context.Cause(l.ctx)
	}
	return nil
}

func (l looped[In, Out]) Recv() (*In, error) {
	select {
	case message := <-l.in:
		return message, nil
	case <-l.ctx.Done():
		if len(l.in) > 0 {
			return <-l.in, nil
		}
		return nil, context.Cause(l.ctx)
	}
}
