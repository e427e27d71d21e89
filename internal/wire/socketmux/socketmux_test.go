package socketmux

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
)

// streamPair is a stream in memory, which ends with ctx.
func streamPair(ctx context.Context) (a, b Stream) {
	end := func(in, out chan *pb.SocketFrame) Stream {
		return Stream{
			Send: func(frame *pb.SocketFrame) error {
				select {
				case out <- frame:
				case <-ctx.Done():
				}
				return ctx.Err()
			},
			Recv: func() (*pb.SocketFrame, error) {
				select {
				case frame := <-in:
					return frame, nil
				case <-ctx.Done():
					return nil, io.EOF
				}
			},
		}
	}
	up, down := make(chan *pb.SocketFrame), make(chan *pb.SocketFrame)
	return end(up, down), end(down, up)
}

// connect returns the broker's end of a stream to a worker that dials so.
func connect(ctx context.Context, dial DialFunc) *Mux {
	near, far := streamPair(ctx)
	broker := New(context.Background(), near, nil)
	go func() { _ = broker.Run() }()
	go func() { _ = New(context.Background(), far, dial).Run() }()
	return broker
}

type pipe struct{ net.Conn }

func (p pipe) CloseWrite() error { return nil }

// servedBy gives each connection to serve, in memory.
func servedBy(serve func(host string, conn net.Conn)) DialFunc {
	return func(_ context.Context, target hostpattern.Target) (Conn, error) {
		near, far := net.Pipe()
		go serve(target.Host, far)
		return pipe{near}, nil
	}
}

func mustDial(t *testing.T, m *Mux, host string) *Socket {
	t.Helper()
	socket, err := m.Dial(hostpattern.Target{Host: host})
	if err == nil {
		_, err = socket.Connected(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return socket
}

func TestASlowSocketStallsNoOther(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var taken atomic.Int64
		broker := connect(t.Context(), servedBy(func(host string, conn net.Conn) {
			for {
				n, err := conn.Write(make([]byte, 1000))
				if err != nil {
					return
				} else if host == "unread" {
					taken.Add(int64(n))
				}
			}
		}))
		mustDial(t, broker, "unread")
		if _, err := io.CopyN(io.Discard, mustDial(t, broker, "read"), 8*Window); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if n := taken.Load(); n < Window || n > Window+maxFrame {
			t.Errorf("the worker took %d bytes for a socket that nobody reads, with a window of %d", n, Window)
		}
	})
}

func TestAnAnswerFollowsAHalfClose(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
			conn.Close()
		}
	}()
	socket := mustDial(t, connect(t.Context(), func(ctx context.Context, _ hostpattern.Target) (Conn, error) {
		return DialTCP(ctx, listener.Addr().String())
	}), "echo")
	sent := make([]byte, 5*Window+1)
	rand.Read(sent)
	_, _ = socket.Write(sent)
	_ = socket.CloseWrite()
	if got, err := io.ReadAll(socket); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes back, and %v", len(got), len(sent), err)
	}
}

func TestTheLimitAndACut(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var open atomic.Int32
		ctx, cut := context.WithCancel(t.Context())
		broker := connect(ctx, servedBy(func(_ string, conn net.Conn) {
			open.Add(1)
			_, _ = io.Copy(io.Discard, conn)
			open.Add(-1)
		}))
		var last *Socket
		for range MaxSockets {
			last = mustDial(t, broker, "a")
		}
		if _, err := broker.Dial(hostpattern.Target{}); !errors.Is(err, ErrTooMany) {
			t.Errorf("past the limit: %v", err)
		}
		last.Close()
		last = mustDial(t, broker, "a")
		cut()
		if _, err := last.Read(make([]byte, 1)); !errors.Is(err, errReset) {
			t.Errorf("reading after a cut: %v", err)
		}
		time.Sleep(linger) // these servers do not hear the end
		if synctest.Wait(); open.Load() != 0 {
			t.Errorf("the worker has %d connections after a cut", open.Load())
		}
	})
}

func TestAWorkerThatBreaksTheRulesLosesItsStream(t *testing.T) {
	for name, frame := range map[string]*pb.SocketFrame{
		"data":   {Socket: 1, Step: &pb.SocketFrame_Data{Data: make([]byte, Window+1)}},
		"credit": {Socket: 1, Step: &pb.SocketFrame_Credit{Credit: maxWindow - Window + 1}},
		"dial":   {Socket: 2, Step: &pb.SocketFrame_Dial{Dial: &pb.SocketDial{Host: "localhost", Port: 1}}},
	} {
		near, worker := streamPair(t.Context())
		broker := New(t.Context(), near, nil)
		go func() { _, _ = broker.Dial(hostpattern.Target{}) }()
		go func() {
			_, _ = worker.Recv()
			_ = worker.Send(frame)
		}()
		if err := broker.Run(); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAWindowGrowsOnlyForAFastReader(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		broker := connect(t.Context(), servedBy(func(_ string, conn net.Conn) {
			for err := error(nil); err == nil; {
				_, err = conn.Write(make([]byte, maxFrame))
			}
		}))
		read := func(pause time.Duration, bytes int) *Socket {
			socket := mustDial(t, broker, "a")
			for range bytes / (Window / 4) {
				if _, err := io.CopyN(io.Discard, socket, Window/4); err != nil {
					t.Fatal(err)
				}
				time.Sleep(pause)
			}
			return socket
		}
		if slow := read(growWithin/2, maxWindow); slow.window != Window {
			t.Errorf("a slow reader's window is %d", slow.window)
		}
		fast := read(0, 2*maxWindow)
		if fast.window != maxWindow {
			t.Errorf("a fast reader's window is %d", fast.window)
		}
		fast.Close()
		if grown := broker.grown.Load(); grown != 0 {
			t.Errorf("a closed socket keeps %d bytes of the budget", grown)
		}
		broker.grown.Store(maxGrowth - Window)
		if last := read(0, maxWindow); last.window != 2*Window {
			t.Errorf("with room to double once, a window is %d", last.window)
		}
	})
}

// A server that writes before it has read the end must not get EPIPE or ECONNRESET.
func TestAServerGetsAnOrderlyEnd(t *testing.T) {
	for name, end := range map[string]func(*Socket, context.CancelFunc){
		"the browser's reset": func(socket *Socket, _ context.CancelFunc) { Reset(socket) },
		"the lease's end":     func(_ *Socket, endLease context.CancelFunc) { endLease() },
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ctx, endLease := context.WithCancel(t.Context())
		socket := mustDial(t, connect(ctx, func(ctx context.Context, _ hostpattern.Target) (Conn, error) {
			return DialTCP(ctx, listener.Addr().String())
		}), "a")
		server, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		end(socket, endLease)
		_, err = io.ReadAll(server)
		for i := 0; i < 100 && err == nil; i++ {
			_, err = server.Write([]byte("late"))
		}
		if err != nil {
			t.Errorf("after %s: %v", name, err)
		}
		server.Close()
		endLease()
	}
}
