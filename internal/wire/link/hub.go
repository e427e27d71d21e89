package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/devtools"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const maxConnectionID = 128

// ErrUnknown means that a stream asked to resume a connection that the hub does not have.
var ErrUnknown = errors.New("the connection cannot be resumed: the broker no longer has it")

var (
	errAbandoned = errors.New("the connection was not resumed, or not read to its end, within the lease's TTL")
	errShutdown  = errors.New("the broker is stopping")
)

// Upstream is what the broker connects a worker to.
type Upstream struct {
	// Serve runs once for the connection, on a goroutine that recovers no panic. It must return when ctx ends.
	Serve func(ctx context.Context, worker *Conn)
	// TTL is how long the connection waits for a new stream.
	TTL time.Duration
	// Ended is closed when the lease ends. The worker then has one TTL to read what is left.
	Ended <-chan struct{}
}

// Open is the first message of a stream.
type Open interface {
	GetLease() *v1.LeaseKey
	GetConnectionId() string
	GetReceived() uint64
}

// Hub keeps the broker's ends of connections from one stream to the next. The zero value is ready for use.
type Hub struct {
	mu      sync.Mutex
	relays  map[key]*relay
	stopped bool
	running sync.WaitGroup
}

// key includes the secret, so that the holder can still fetch a connection's end when the lease is gone.
type key struct{ lease, secret, connection string }

// Serve runs a stream whose first message was open. It calls connect only if the connection is new.
func (h *Hub) Serve(ctx context.Context, s Stream, open Open, window uint64, connect func() (Upstream, error)) error {
	r, isNew, err := h.find(open, window)
	if err != nil {
		return err
	}
	if isNew {
		h.start(r, connect)
	}
	<-r.started
	if r.err != nil {
		return r.err
	}
	return r.serve(ctx, s, open.GetReceived())
}

func (h *Hub) find(open Open, window uint64) (r *relay, isNew bool, err error) {
	k := key{open.GetLease().GetId(), open.GetLease().GetSecret(), open.GetConnectionId()}
	if k.connection == "" || len(k.connection) > maxConnectionID {
		return nil, false, fmt.Errorf("%w: connection_id must have 1 to %d bytes", ErrProtocol, maxConnectionID)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.relays[k]; r != nil {
		return r, false, nil
	}
	if open.GetReceived() > 0 || h.stopped {
		return nil, false, ErrUnknown
	}
	if h.relays == nil {
		h.relays = map[key]*relay{}
	}
	h.relays[k] = newRelay(k, window)
	h.running.Add(1)
	return h.relays[k], true, nil
}

func (h *Hub) start(r *relay, connect func() (Upstream, error)) {
	defer close(r.started)
	r.upstream, r.err = connect()
	if r.err != nil {
		h.forget(r)
		return
	}
	go func() {
		defer h.forget(r)
		r.run()
	}()
}

func (h *Hub) forget(r *relay) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.relays, r.key)
	r.settle()
	h.running.Done()
}

// Shutdown waits until every worker has had its connections' ends, or until ctx ends. Then it drops them all.
func (h *Hub) Shutdown(ctx context.Context) {
	h.mu.Lock()
	h.stopped = true
	relays := slices.Collect(maps.Values(h.relays))
	h.mu.Unlock()
	for _, r := range relays {
		wait.On(ctx, r.settled)
		r.drop(errShutdown)
	}
	h.running.Wait()
}

// Pump serves a worker with a CDP connection, which it closes. ending turns the error of Recv into the last frame.
func Pump(browser devtools.Conn, ending func(error) *v1.ConnectionEnd) func(context.Context, *Conn) {
	return func(ctx context.Context, worker *Conn) {
		var commands sync.WaitGroup
		defer commands.Wait()
		commands.Go(func() { pumpCommands(ctx, worker, browser) })
		for {
			message, err := browser.Recv(ctx)
			if err != nil {
				if ctx.Err() == nil {
					worker.End(ending(err))
				}
				return
			}
			if worker.Send(ctx, message) != nil {
				return
			}
		}
	}
}

func pumpCommands(ctx context.Context, worker *Conn, browser devtools.Conn) {
	for {
		command, err := worker.Recv(ctx)
		if err != nil {
			_ = browser.Close()
			return
		}
		// A failed Send means that the browser's side is ending. It stays open until its replies have been read out.
		_ = browser.Send(ctx, command)
	}
}

// Messages is one end of a stream of protobuf messages: gRPC's own, or one that a Conn carries.
type Messages[In, Out any] interface {
	Send(*Out) error
	// Recv returns io.EOF after a clean end.
	Recv() (*In, error)
	Context() context.Context
}

// Carry makes a Conn stand for a stream, until ctx ends.
func Carry[In, Out any](ctx context.Context, conn *Conn) Messages[In, Out] {
	return carried[In, Out]{ctx, conn}
}

type carried[In, Out any] struct {
	ctx  context.Context
	conn *Conn
}

func (c carried[In, Out]) Context() context.Context { return c.ctx }

func (c carried[In, Out]) Send(message *Out) error {
	data, err := proto.Marshal(any(message).(proto.Message))
	if err != nil {
		return err
	}
	return c.conn.Send(c.ctx, data)
}

func (c carried[In, Out]) Recv() (*In, error) {
	data, err := c.conn.Recv(c.ctx)
	if last, ok := errors.AsType[*EndError](err); ok && proto.Size(last.End) == 0 {
		return nil, io.EOF
	} else if err != nil {
		return nil, err
	}
	message := new(In)
	if err := proto.Unmarshal(data, any(message).(proto.Message)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return message, nil
}
