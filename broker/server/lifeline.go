package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/fleet"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Lifeline is a stream on which a worker waits for capacity, here or on another replica, and then holds it. Only the
// handler's goroutine sends on it.
type Lifeline[Request, Response any] struct {
	// Requests has the worker's messages after the first.
	Requests chan *Request
	// Broken follows the last of them, so that one counts even if the worker hangs up right after it.
	Broken chan error

	router   *router
	stream   grpc.BidiStreamingServer[Request, Response]
	method   string
	finished chan struct{}

	// Set when a peer has granted the request.
	member   fleet.Member
	upstream grpc.ClientStream
	granted  *Response
}

// OpenLifeline reads the first message, which is nil if the worker sends none. Close must follow.
func OpenLifeline[Request, Response any](
	s *Server, stream grpc.BidiStreamingServer[Request, Response],
) (*Lifeline[Request, Response], *Request, error) {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	l := &Lifeline[Request, Response]{router: s.router, stream: stream}
	l.Requests, l.Broken, l.finished = make(chan *Request), make(chan error, 1), make(chan struct{})
	l.method, _ = grpc.Method(stream.Context())
	go l.read()
	return l, first, nil
}

// Close is for when the handler returns.
func (l *Lifeline[_, _]) Close() { close(l.finished) }

// read ends with the stream. Only the handler's return can interrupt it, so the handler cannot wait for it.
func (l *Lifeline[_, _]) read() {
	for {
		request, err := l.stream.Recv()
		if errors.Is(err, io.EOF) { // a worker that closes its side still hears the rest
			<-l.stream.Context().Done()
			err = l.stream.Context().Err()
		}
		if err != nil {
			l.Broken <- err
			return
		}
		select {
		case l.Requests <- request:
		case <-l.finished:
			return
		}
	}
}

// Waiting says what a worker waits for, and how to talk about that.
type Waiting[Request, Response any] struct {
	Request    sessions.Request
	JobReplica string
	// First asks a peer for the same. Withdrawal, if set, takes that back.
	First, Withdrawal *Request
	// Queued tells the worker its place, and Answer replies to what it says meanwhile. An error of either ends the wait.
	Queued func(position int) error
	Answer func(*Request) error
	// Progress reads a peer's message. A position of 0 is none.
	Progress func(*Response) (position int, granted bool)
}

// Await waits in the queue, with a ctx that comes from the stream's.
// If the worker left as its turn came, it returns both the grant and an error.
func (l *Lifeline[Request, Response]) Await(ctx context.Context, w Waiting[Request, Response]) (sessions.Grant, error) {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	positions, settled := make(chan int), make(chan struct{})
	w.Request.OnQueued = func(position int) { wait.Send(ctx, positions, position) }
	var grant sessions.Grant
	var refusal error
	offer := func(ctx context.Context, to fleet.Member, wait time.Duration) error { return l.offer(ctx, w, to, wait) }
	go func() {
		defer close(settled)
		refusal = contain.Run(func() (err error) { // the interceptor guards only the handler's goroutine
			grant, err = l.router.acquire(ctx, w.Request, w.JobReplica, offer)
			return err
		})
	}()

	for {
		var err error
		select {
		case <-settled:
			return grant, refusal
		case position := <-positions:
			err = w.Queued(position)
		case message := <-l.Requests:
			err = w.Answer(message)
		}
		if err != nil {
			leave(err)
			<-settled
			if l.upstream != nil && w.Withdrawal != nil {
				_ = l.upstream.SendMsg(w.Withdrawal)
			}
			return grant, err
		}
	}
}

func (l *Lifeline[Request, Response]) offer(
	ctx context.Context, w Waiting[Request, Response], member fleet.Member, wait time.Duration,
) (err error) {
	lasting, cancel := l.router.onwardStream(l.stream.Context())
	defer context.AfterFunc(ctx, cancel)()
	defer func() {
		if err != nil { // a worker may be offered hundreds of times while it waits
			cancel()
		}
	}()
	upstream, err := member.Conn.NewStream(metadata.AppendToOutgoingContext(lasting, waitHeader, wait.String()),
		&grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, l.method)
	if err != nil {
		return err
	}
	_ = upstream.SendMsg(w.First) // RecvMsg has the cause
	for {
		response := new(Response)
		if err := upstream.RecvMsg(response); err != nil {
			return err
		}
		if position, granted := w.Progress(response); granted {
			l.member, l.upstream, l.granted = member, upstream, response
			return nil
		} else if position > 0 {
			w.Request.OnQueued(position)
		}
	}
}

// Relay joins the worker to the replica that has granted its request.
func (l *Lifeline[_, _]) Relay() error {
	defer l.router.relays.begin(rules[l.method])()
	if err := l.stream.Send(l.granted); err != nil {
		return err
	}
	return l.router.relayStream(l.member, l.upstream, l.stream, func() (any, error) {
		select {
		case request := <-l.Requests:
			return request, nil
		case err := <-l.Broken:
			return nil, err
		case <-l.finished:
			return nil, context.Canceled
		}
	})
}

// Forwarded reports whether another replica has passed the stream on, and tells the worker of any refusal.
func (l *Lifeline[_, _]) Forwarded() bool { return visitOf(l.stream.Context()).forwarded }
