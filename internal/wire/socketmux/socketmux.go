// Package socketmux carries TCP connections over one Tunnel stream, for both of its ends. Each socket has a window of
// its own, so a slow one stalls no other, and memory is bounded.
package socketmux

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

const (
	// MaxSockets is how many sockets a stream carries at once.
	MaxSockets = 512
	// Window is how many bytes may be on their way in one direction of a new socket.
	Window = 256 << 10
	// maxWindow is that of the link below.
	maxWindow = link.Window
	// maxGrowth is what the windows of a stream's sockets may have gained together.
	maxGrowth = 64 << 20
	// growWithin is how long a window's worth may take to pass. On a slow link or for a slow reader, a larger one would
	// only make CDP and heartbeats wait behind data.
	growWithin = 250 * time.Millisecond

	maxFrame = 31 << 10 // with its envelope it fits one frame of a link
)

// ErrProtocol is matched by the error of a stream whose other end broke the rules.
var ErrProtocol = errors.New("bad frame on the tunnel")

// Stream is one end of a Tunnel stream.
type Stream struct {
	Send func(*pb.SocketFrame) error
	Recv func() (*pb.SocketFrame, error)
}

// DialFunc makes the connection that the broker asks for.
type DialFunc func(ctx context.Context, target hostpattern.Target) (Conn, error)

// Mux is the sockets of one stream.
type Mux struct {
	stream   Stream
	dial     DialFunc // nil at the broker's end
	ctx      context.Context
	cancel   context.CancelCauseFunc
	outgoing chan *pb.SocketFrame // nil is the last

	grown atomic.Int64 // of maxGrowth

	mu        sync.Mutex
	sockets   map[uint64]*Socket
	serial    uint64
	finishing bool
	accepted  sync.WaitGroup // added to with mu held
}

// New returns the worker's end of a stream, or with a nil dial the broker's. Its sockets end with ctx.
func New(ctx context.Context, stream Stream, dial DialFunc) *Mux {
	m := &Mux{stream: stream, dial: dial, outgoing: make(chan *pb.SocketFrame, 16), sockets: map[uint64]*Socket{}}
	m.ctx, m.cancel = context.WithCancelCause(ctx)
	return m
}

// Run serves the stream until it breaks, and returns the cause when every socket has been reset. The caller must
// then end the stream, which is the only way to interrupt its Recv.
func (m *Mux) Run() error {
	go func() { m.cancel(m.receive()) }()
	for m.ctx.Err() == nil {
		select {
		case frame := <-m.outgoing:
			if frame == nil {
				m.cancel(io.EOF)
				break
			}
			_ = m.stream.Send(frame) // gRPC gives the cause to Recv
		case <-m.ctx.Done():
		}
	}
	m.mu.Lock()
	clear(m.sockets)
	m.mu.Unlock()
	m.accepted.Wait()
	return context.Cause(m.ctx)
}

// Close resets every socket, and makes Run return cause.
func (m *Mux) Close(cause error) { m.cancel(cause) }

// Finish makes Run return io.EOF once this end has sent the last of every socket. It refuses new ones.
func (m *Mux) Finish() {
	m.mu.Lock()
	m.finishing = true
	sockets := slices.Collect(maps.Values(m.sockets))
	m.mu.Unlock()
	for _, s := range sockets {
		wait.On(s.ctx, s.sentAll)
	}
	m.send(nil)
}

// Closed reports whether the stream is of no more use.
func (m *Mux) Closed() bool { return m.ctx.Err() != nil }

// send waits for the stream. The broker's reader never calls it, so the two ends cannot wait for each other.
func (m *Mux) send(frame *pb.SocketFrame) { wait.Send(m.ctx, m.outgoing, frame) }

func (m *Mux) receive() error {
	for {
		frame, err := m.stream.Recv()
		if err != nil {
			return err
		}
		if dial := frame.GetDial(); dial != nil {
			err = m.accept(frame.GetSocket(), dial)
		} else if s := m.find(frame.GetSocket()); s != nil {
			err = s.receive(frame)
		}
		if err != nil {
			return fmt.Errorf("%w: socket %d: %w", ErrProtocol, frame.GetSocket(), err)
		}
	}
}

func (m *Mux) find(id uint64) *Socket {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sockets[id]
}

func (m *Mux) forget(s *Socket) {
	m.grown.Add(-s.grown.Swap(0))
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sockets, s.id)
}

// add expects mu to be held.
func (m *Mux) add(id uint64) (*Socket, error) {
	if m.ctx.Err() != nil {
		return nil, context.Cause(m.ctx)
	}
	if m.finishing {
		return nil, net.ErrClosed
	}
	if len(m.sockets) >= MaxSockets {
		return nil, ErrTooMany
	}
	m.sockets[id] = newSocket(m, id)
	return m.sockets[id], nil
}

// Dial asks the worker to connect to a target, and does not wait for its answer: see Socket.Connected.
func (m *Mux) Dial(target hostpattern.Target) (*Socket, error) {
	m.mu.Lock()
	m.serial++
	s, err := m.add(m.serial)
	m.mu.Unlock()
	if err != nil {
		return nil, err
	}
	dial := &pb.SocketDial{Host: target.Host, Port: uint32(target.Port), MaxCredit: maxWindow}
	m.send(&pb.SocketFrame{Socket: s.id, Step: &pb.SocketFrame_Dial{Dial: dial}})
	return s, nil
}

func (m *Mux) accept(id uint64, dial *pb.SocketDial) error {
	if m.dial == nil || m.find(id) != nil || dial.GetPort() > math.MaxUint16 {
		return errors.New("a dial that cannot be")
	}
	target := hostpattern.NewTarget(dial.GetHost(), uint16(dial.GetPort()))
	m.mu.Lock()
	s, err := m.add(id)
	if err == nil {
		s.peerMaxCredit = int(dial.GetMaxCredit())
		m.accepted.Go(func() { m.serve(s, target) })
	}
	m.mu.Unlock()
	if err != nil {
		m.send(abortFrame(id, err))
	}
	return nil
}

func (m *Mux) serve(s *Socket, target hostpattern.Target) {
	conn, err := m.dial(s.ctx, target)
	if err != nil {
		s.end(err)
		return
	}
	connected := &pb.SocketConnected{Address: conn.RemoteAddr().String(), Network: ThisNetwork(), MaxCredit: maxWindow}
	m.send(&pb.SocketFrame{Socket: s.id, Step: &pb.SocketFrame_Connected{Connected: connected}})
	Join(s.ctx, s, conn, nil)
}
