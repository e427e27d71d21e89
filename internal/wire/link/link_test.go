package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
	"github.com/browserbroker/browserbroker/internal/testkit/testconn"
)

const ttl = time.Minute

// wire is one stream in memory. Each direction loses all frames after its budget.
type wire struct {
	up, down             chan *v1.Frame
	upBudget, downBudget int
	lost                 signal
	worker, broker       context.Context // each end's view of the stream
	cutWorker, cutBroker context.CancelFunc
}

func newWire(upBudget, downBudget int) *wire {
	w := &wire{up: make(chan *v1.Frame, 4), down: make(chan *v1.Frame, 4), lost: newSignal()}
	w.upBudget, w.downBudget = upBudget, downBudget
	w.worker, w.cutWorker = context.WithCancel(context.Background())
	w.broker, w.cutBroker = context.WithCancel(context.Background())
	return w
}

func (w *wire) send(ctx context.Context, to chan *v1.Frame, budget *int, frame *v1.Frame) error {
	if *budget--; *budget < 0 {
		w.lost.raise()
		return nil
	}
	select {
	case to <- &v1.Frame{Offset: frame.Offset, Data: bytes.Clone(frame.Data), More: frame.More, Ack: frame.Ack,
		End: frame.End}:
		return nil
	case <-ctx.Done():
		return io.EOF
	}
}

func receive(ctx context.Context, from chan *v1.Frame) (*v1.Frame, error) {
	select {
	case frame := <-from:
		return frame, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w *wire) Send(frame *v1.Frame) error { return w.send(w.worker, w.up, &w.upBudget, frame) }
func (w *wire) Recv() (*v1.Frame, error)   { return receive(w.worker, w.down) }

type brokerEnd struct {
	grpc.ServerStream
	w *wire
}

func (b brokerEnd) Context() context.Context { return b.w.broker }

func (b brokerEnd) Send(response *v1.DevtoolsResponse) error {
	return b.w.send(b.w.broker, b.w.down, &b.w.downBudget, response.GetFrame())
}

func (b brokerEnd) Recv() (*v1.DevtoolsRequest, error) {
	frame, err := receive(b.w.broker, b.w.up)
	return &v1.DevtoolsRequest{Message: &v1.DevtoolsRequest_Frame{Frame: frame}}, err
}

// rig is a hub with one echoing upstream.
type rig struct {
	hub      Hub
	echo     *testconn.Echo
	ended    chan struct{}
	connects int
}

func newRig(t *testing.T) *rig {
	r := &rig{echo: testconn.NewEcho(), ended: make(chan struct{})}
	t.Cleanup(func() { r.hub.Shutdown(t.Context()) })
	return r
}

func (r *rig) serve(w *wire, received uint64) <-chan error {
	result := make(chan error, 1)
	open := &v1.DevtoolsOpen{Lease: &v1.LeaseKey{Id: "a", Secret: "s"}, ConnectionId: "c", Received: received}
	go func() {
		defer w.cutBroker()
		result <- r.hub.Serve(brokerEnd{w: w}.Context(), DevtoolsFrames(brokerEnd{w: w}), open, DevtoolsWindow,
			func() (Upstream, error) {
				r.connects++
				ending := func(err error) *v1.ConnectionEnd { return &v1.ConnectionEnd{Message: err.Error()} }
				return Upstream{Serve: Pump(r.echo, ending), TTL: ttl, Ended: r.ended}, nil
			})
	}()
	return result
}

// connect gives a new worker's end a stream that never breaks.
func (r *rig) connect(t *testing.T) *Conn {
	conn, w := NewConn(DevtoolsWindow, 0), newWire(1<<30, 1<<30)
	t.Cleanup(w.cutWorker)
	r.serve(w, 0)
	go conn.Run(t.Context(), w, 0) //nolint:errcheck // the tests look at conn
	return conn
}

// keepCutting resumes conn until it is over. The broker is never told of a cut, so each stream replaces a half-dead
// one.
func (r *rig) keepCutting(conn *Conn, random *rand.Rand) {
	for {
		w := newWire(random.IntN(1<<random.IntN(9)), random.IntN(1<<random.IntN(9)))
		r.serve(w, conn.Received())
		delay := time.Duration(random.IntN(3)) * time.Millisecond
		go func() {
			select {
			case <-w.lost:
				time.AfterFunc(delay, w.cutWorker)
			case <-w.worker.Done():
			}
		}()
		err := conn.Run(context.Background(), w, 0)
		w.cutWorker()
		if !errors.Is(err, context.Canceled) {
			return
		}
		synctest.Wait() // as on a network, the next stream comes after this one has been seen
	}
}

func randomMessages(random *rand.Rand) [][]byte {
	messages := make([][]byte, 60)
	for i := range messages {
		size := []int{1, 100, chunkBytes, chunkBytes + 1, 2 * chunkBytes, 1 + random.IntN(ackEvery)}[random.IntN(6)]
		if random.IntN(120) == 0 {
			size = DevtoolsWindow + random.IntN(DevtoolsWindow/2)
		}
		messages[i] = bytes.Repeat(fmt.Appendf(nil, "%07d", random.IntN(1e7)), size/7+1)[:size]
	}
	return messages
}

func TestNothingIsLostRepeatedOrReorderedAcrossCuts(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) { runHistory(t, seed) })
		})
	}
}

func runHistory(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	r, conn, messages := newRig(t), NewConn(DevtoolsWindow, 0), randomMessages(random)
	var running sync.WaitGroup
	running.Go(func() { r.keepCutting(conn, rand.New(rand.NewPCG(seed, 1))) })
	for _, message := range messages {
		if err := sendAhead(t, conn, message); err != nil {
			t.Fatal(err)
		}
	}
	for i, want := range messages {
		if got, err := conn.Recv(t.Context()); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("message %d: got %d bytes and %v, want %d bytes", i, len(got), err, len(want))
		}
	}
	if seed%2 == 0 {
		_ = r.echo.Send(t.Context(), []byte("last"))
		r.echo.End(errors.New("revoked"))
		last, _ := conn.Recv(t.Context())
		if _, err := conn.Recv(t.Context()); string(last) != "last" || fmt.Sprint(err) != "revoked" {
			t.Fatalf("the connection ended with %q and %v", last, err)
		}
	} else {
		_ = conn.Close()
	}
	began := time.Now()
	<-r.echo.Closed()
	running.Wait()
	if seed%2 == 1 && time.Since(began) >= ttl {
		t.Error("the worker's end did not survive the cuts")
	}
	if r.connects != 1 {
		t.Errorf("%d upstream connections, want 1", r.connects)
	}
}

// sendAhead sends though nothing is being read, as a client does that writes before it reads.
func sendAhead(t *testing.T, conn *Conn, message []byte) error {
	ctx, cancel := context.WithTimeout(t.Context(), ttl)
	defer cancel()
	return conn.Send(ctx, bytes.Clone(message))
}

func TestAWorkerThatDoesNotReadHoldsBackTheBroker(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r, message := newRig(t), make([]byte, 64<<10)
		conn := r.connect(t)
		taken := 0
		for ; ; taken++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			err := r.echo.Send(ctx, message)
			if cancel(); err != nil {
				break
			}
		}
		if buffered := (taken - 1024) * len(message); buffered < DevtoolsWindow ||
			buffered > 2*DevtoolsWindow+2*len(message) {
			t.Errorf("the link took %d bytes, want one to two windows", buffered)
		}
		for range taken {
			if _, err := conn.Recv(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestCloseInterruptsABlockedSend(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		conn := NewConn(DevtoolsWindow, 0)
		_ = conn.Send(t.Context(), make([]byte, DevtoolsWindow))
		time.AfterFunc(time.Second, func() { _ = conn.Close() })
		if err := conn.Send(t.Context(), []byte("x")); err == nil {
			t.Error("Send went past a full window")
		}
	})
}

func TestSmallMessagesEarnNoAcknowledgementOfTheirOwn(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		const budget, trips = 1000, 50
		r, conn, w := newRig(t), NewConn(DevtoolsWindow, 0), newWire(budget, budget)
		defer w.cutWorker()
		r.serve(w, 0)
		go conn.Run(t.Context(), w, 0) //nolint:errcheck // the test counts frames
		for range trips {
			_ = conn.Send(t.Context(), nil) // even an empty message arrives
			_, _ = conn.Recv(t.Context())
		}
		synctest.Wait()
		if up, down := budget-w.upBudget, budget-w.downBudget; up != trips+1 || down != trips+1 {
			t.Errorf("%d round trips took %d and %d frames", trips, up, down)
		}
	})
}

func TestTheHubDropsAConnectionAfterOneTTL(t *testing.T) {
	for name, neglect := range map[string]func(*rig, *wire){
		"that is not resumed":   func(_ *rig, w *wire) { w.cutBroker() },
		"whose lease has ended": func(r *rig, _ *wire) { close(r.ended) },
	} {
		t.Run(name, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				r, w := newRig(t), newWire(9, 9)
				r.serve(w, 0)
				time.Sleep(3 * ttl)
				neglect(r, w)
				began := time.Now()
				if <-r.echo.Closed(); time.Since(began) != ttl {
					t.Errorf("dropped after %s", time.Since(began))
				}
				synctest.Wait()
				if err := <-r.serve(newWire(9, 9), 5); !errors.Is(err, ErrUnknown) {
					t.Errorf("a late resume got %v", err)
				}
			})
		})
	}
}

func TestBadFramesEndTheConnection(t *testing.T) {
	var endless []*v1.Frame
	for i, data := 0, make([]byte, maxFrameBytes); i <= 64; i++ {
		endless = append(endless, &v1.Frame{Offset: uint64(i * maxFrameBytes), Data: data, More: true})
	}
	for want, frames := range map[string][]*v1.Frame{
		"its offset is 7":      {{Offset: 7, Data: []byte("x")}},
		"acknowledges 9 bytes": {{Ack: 9}},
		"the limit is 1048576": {{Data: make([]byte, maxFrameBytes+1)}},
		"ends at 3 bytes":      {{Offset: 3, End: &v1.ConnectionEnd{}}},
		"message is over the":  endless,
		"other than a frame":   {nil},
	} {
		t.Run(want, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				r, w := newRig(t), newWire(0, 0)
				result := r.serve(w, 0)
				for _, frame := range frames {
					w.up <- frame
				}
				if err := <-result; !errors.Is(err, ErrProtocol) || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v", err)
				}
				<-r.echo.Closed()
			})
		})
	}
}

func TestASenderThatIgnoresTheWindowIsNotRead(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		conn, w, data := NewConn(DevtoolsWindow, 0), newWire(0, 0), make([]byte, maxFrameBytes)
		defer w.cutWorker()
		go conn.Run(t.Context(), w, 0) //nolint:errcheck // the test looks at the wire
		for offset := 0; offset < 5*DevtoolsWindow; offset += len(data) {
			select {
			case w.down <- &v1.Frame{Offset: uint64(offset), Data: data}:
			case <-time.After(time.Second):
				return
			}
		}
		t.Error("five windows were taken in, and none was read")
	})
}
