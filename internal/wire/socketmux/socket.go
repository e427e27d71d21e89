package socketmux

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

// Socket is one connection on a stream. It is a Conn without deadlines, for one reader and one writer at a time.
type Socket struct {
	mux       *Mux
	id        uint64
	ctx       context.Context // ends when the socket is closed or reset
	cancel    context.CancelCauseFunc
	connected chan struct{}
	sentAll   chan struct{} // closed with sentFinish
	readable  chan struct{}
	writable  chan struct{}

	grown atomic.Int64 // its part of the Mux's

	mu            sync.Mutex
	peer          *pb.SocketConnected
	inbox         link.Parts
	uncredited    int       // bytes that were read, and not yet given back as credit
	window        int       // for what it receives
	lapBegan      time.Time // when the first came of the window's worth that is being read
	lapBytes      int
	peerMaxCredit int
	credit        int
	gotFinish     bool
	sentFinish    bool
	endIsShared   bool // the other end needs no abort
}

func newSocket(m *Mux, id uint64) *Socket {
	s := &Socket{
		mux: m, id: id, credit: Window, window: Window,
		connected: make(chan struct{}), sentAll: make(chan struct{}),
		readable: make(chan struct{}, 1), writable: make(chan struct{}, 1),
	}
	s.ctx, s.cancel = context.WithCancelCause(m.ctx)
	return s
}

func signal(wake chan<- struct{}) { wait.Offer(wake, struct{}{}) }

// receive never waits.
func (s *Socket) receive(frame *pb.SocketFrame) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch step := frame.GetStep().(type) {
	case *pb.SocketFrame_Connected:
		if s.peer != nil {
			return errors.New("connected twice")
		}
		s.peer, s.peerMaxCredit = step.Connected, int(step.Connected.GetMaxCredit())
		close(s.connected)
	case *pb.SocketFrame_Data:
		if s.gotFinish || s.inbox.Len()+s.uncredited+len(step.Data) > s.window {
			return errors.New("data beyond its credit or its finish")
		}
		if s.lapBegan.IsZero() {
			s.lapBegan = time.Now()
		}
		s.inbox.Add(step.Data)
		signal(s.readable)
	case *pb.SocketFrame_Credit:
		if int64(s.credit)+int64(step.Credit) > maxWindow {
			return errors.New("more credit than a socket can hold")
		}
		s.credit += int(step.Credit)
		signal(s.writable)
	case *pb.SocketFrame_Finish:
		s.gotFinish = true
		signal(s.readable)
	case *pb.SocketFrame_Abort:
		s.endIsShared = true
		s.cancel(Failure(step.Abort.GetFailure()))
		if s.mux.dial != nil {
			s.mux.forget(s) // the broker counts its place as free
		}
	}
	return nil
}

// Connected waits for the worker's answer to a Dial, and returns what it has reached. Its refusal is a Failure. Unless
// ctx has ended first, an error closes the socket.
func (s *Socket) Connected(ctx context.Context) (*pb.SocketConnected, error) {
	select {
	case <-s.connected:
	case <-s.ctx.Done():
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	s.mu.Lock()
	peer := s.peer
	s.mu.Unlock()
	if peer == nil { // not s.ctx: a server may speak and hang up at once
		s.end(nil)
		return nil, context.Cause(s.ctx)
	}
	return peer, nil
}

// Read gives what came before a reset, and then the reset.
func (s *Socket) Read(p []byte) (int, error) {
	for {
		ended := context.Cause(s.ctx)
		n, credit, finished := s.take(p)
		if credit > 0 && ended == nil {
			s.mux.send(&pb.SocketFrame{Socket: s.id, Step: &pb.SocketFrame_Credit{Credit: uint32(credit)}})
		}
		switch {
		case n > 0 || len(p) == 0:
			return n, nil
		case finished:
			return 0, io.EOF
		case ended != nil:
			return 0, errReset // not the cause, which may be the stream's io.EOF
		}
		wait.On(s.ctx, s.readable)
	}
}

func (s *Socket) take(p []byte) (n, credit int, finished bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n = s.inbox.Take(p)
	s.uncredited += n
	gained := s.grow(n)
	if s.uncredited >= max(Window/4, s.window/32) || gained > 0 {
		credit, s.uncredited = s.uncredited+gained, 0
	}
	return n, credit, s.gotFinish
}

// grow counts bytes that were read. After each window's worth, it makes the window what would pass within growWithin.
func (s *Socket) grow(read int) (gained int) {
	s.lapBytes += read
	if s.lapBytes < s.window {
		return 0
	}
	lap := max(time.Since(s.lapBegan), time.Millisecond)
	s.lapBytes, s.lapBegan = 0, time.Time{}
	if s.inbox.Len() > 0 {
		s.lapBegan = time.Now()
	}
	wanted := min(s.window*int(growWithin/lap), maxWindow, s.peerMaxCredit)
	if wanted <= s.window || s.ctx.Err() != nil {
		return 0
	}
	gained = wanted - s.window
	excess := int(min(max(s.mux.grown.Add(int64(gained))-maxGrowth, 0), int64(gained)))
	s.mux.grown.Add(-int64(excess))
	gained -= excess
	s.grown.Add(int64(gained))
	s.window += gained
	return gained
}

// Write waits for credit.
func (s *Socket) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if s.ctx.Err() != nil {
			return written, errReset
		}
		s.mu.Lock()
		n := min(len(p)-written, s.credit, maxFrame)
		s.credit -= n
		s.mu.Unlock()
		if n == 0 {
			wait.On(s.ctx, s.writable)
			continue
		}
		s.mux.send(&pb.SocketFrame{Socket: s.id, Step: &pb.SocketFrame_Data{Data: bytes.Clone(p[written : written+n])}})
		written += n
	}
	return written, nil
}

// CloseWrite tells the other end that no more data comes.
func (s *Socket) CloseWrite() error {
	s.mux.send(&pb.SocketFrame{Socket: s.id, Step: &pb.SocketFrame_Finish{Finish: &pb.SocketFinish{}}})
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sentFinish {
		s.sentFinish = true
		close(s.sentAll)
	}
	return nil
}

// Close resets the connection, unless both directions have finished.
func (s *Socket) Close() error {
	s.end(net.ErrClosed)
	return nil
}

func (s *Socket) end(cause error) {
	s.mu.Lock()
	tell := !s.endIsShared && (!s.gotFinish || !s.sentFinish)
	s.endIsShared = true
	s.mu.Unlock()
	s.cancel(cause)
	if tell {
		s.mux.send(abortFrame(s.id, cause))
	}
	s.mux.forget(s)
}

// LocalAddr means nothing on a tunnel.
func (s *Socket) LocalAddr() net.Addr { return &net.TCPAddr{} }

// RemoteAddr means nothing on a tunnel: see Connected.
func (s *Socket) RemoteAddr() net.Addr { return &net.TCPAddr{} }

// SetDeadline fails: use Close.
func (s *Socket) SetDeadline(time.Time) error { return os.ErrNoDeadline }

// SetReadDeadline fails: use Close.
func (s *Socket) SetReadDeadline(time.Time) error { return os.ErrNoDeadline }

// SetWriteDeadline fails: use Close.
func (s *Socket) SetWriteDeadline(time.Time) error { return os.ErrNoDeadline }
