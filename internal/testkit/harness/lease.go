package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Hold is a Hold stream, as a worker with only a generated client has it. It sends heartbeats once it has a grant.
type Hold struct {
	Granted <-chan struct{} // closed at the grant
	Done    <-chan struct{} // closed when the stream is over

	t       testing.TB
	cancel  context.CancelFunc
	sending sync.Mutex
	stream  pb.LeaseService_HoldClient

	mu       sync.Mutex
	position int32
	warnings []string
	grant    *pb.Grant
	end      *pb.LeaseEnd
	err      error
}

// Request asks for a lease without waiting for it. The lease is released when the test ends.
func (b *Broker) Request(t testing.TB, acquire *pb.Acquire) *Hold {
	t.Helper()
	return b.OpenHold(t, &pb.HoldRequest{Message: &pb.HoldRequest_Acquire{Acquire: acquire}})
}

// Lease waits for a lease. options may be nil.
func (b *Broker) Lease(t testing.TB, options *pb.LeaseOptions) *Hold {
	t.Helper()
	h := b.Request(t, &pb.Acquire{RequestId: rand.Text(), Options: options})
	h.Grant()
	return h
}

// Connect takes a plain lease and connects to it.
func (b *Broker) Connect(t testing.TB) *CDP {
	t.Helper()
	return b.Lease(t, nil).Connect()
}

// OpenHold opens a Hold stream with any first message.
func (b *Broker) OpenHold(t testing.TB, first *pb.HoldRequest) *Hold {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	stream, err := pb.NewLeaseServiceClient(b.Conn).Hold(ctx)
	Check(t, err)
	granted, done := make(chan struct{}), make(chan struct{})
	h := &Hold{Granted: granted, Done: done, t: t, cancel: cancel, stream: stream}
	h.send(first)
	go func() {
		defer close(done)
		h.read(granted)
	}()
	t.Cleanup(h.Release)
	return h
}

func (h *Hold) send(request *pb.HoldRequest) {
	h.sending.Lock()
	defer h.sending.Unlock()
	_ = h.stream.Send(request) // Recv reports a broken stream
}

func (h *Hold) read(granted chan<- struct{}) {
	for {
		response, err := h.stream.Recv()
		h.mu.Lock()
		switch message := response.GetMessage().(type) {
		case *pb.HoldResponse_Queued:
			h.position = message.Queued.GetPosition()
		case *pb.HoldResponse_Grant:
			h.grant = message.Grant
			close(granted)
			go h.beat(message.Grant.GetTtl().AsDuration() / 5)
		case *pb.HoldResponse_Warning:
			h.warnings = append(h.warnings, message.Warning)
		case *pb.HoldResponse_End:
			h.end = message.End
		}
		h.err = err
		h.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (h *Hold) beat(interval time.Duration) {
	for !wait.AtMost(interval, h.Done) {
		h.send(&pb.HoldRequest{Message: &pb.HoldRequest_Heartbeat{Heartbeat: &pb.Heartbeat{}}})
	}
}

// Grant waits for the grant.
func (h *Hold) Grant() *pb.Grant {
	h.t.Helper()
	select {
	case <-h.Granted:
	case <-h.Done:
	case <-time.After(Patience):
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.grant == nil {
		h.t.Fatalf("no lease was granted: position %d, end %v, error %v", h.position, h.end, h.err)
	}
	return h.grant
}

// HasGrant reports whether the grant has come.
func (h *Hold) HasGrant() bool { return wait.IsOver(h.Granted) }

// ID is the lease's public id.
func (h *Hold) ID() string { return h.Grant().GetId() }

// Connect connects to the grant's cdp_url.
func (h *Hold) Connect() *CDP {
	h.t.Helper()
	return Dial(h.t, h.Grant().GetCdpUrl())
}

// Position is the place in the queue that the broker told last, or 0.
func (h *Hold) Position() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return int(h.position)
}

// Warnings are those that the broker has sent so far, one on each line.
func (h *Hold) Warnings() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.warnings, "\n")
}

// Release releases the lease, or leaves the queue, and waits for the broker to end the stream.
func (h *Hold) Release() {
	h.t.Helper()
	h.send(&pb.HoldRequest{Message: &pb.HoldRequest_Release{Release: &pb.Release{}}})
	Receive(h.t, "the end of a released Hold stream", h.Done)
}

// Abandon breaks the stream without a word, as a killed worker does.
func (h *Hold) Abandon() {
	h.cancel()
	<-h.Done
}

// End waits until the stream is over, and returns how the lease ended, if the broker said so.
func (h *Hold) End() *pb.LeaseEnd {
	h.t.Helper()
	Receive(h.t, "the end of a Hold stream", h.Done)
	return h.end
}

// Err waits until the stream is over, and returns its status as an error. That is io.EOF for OK.
func (h *Hold) Err() error {
	h.t.Helper()
	h.End()
	return h.err
}

// Reason is the reason in a gRPC error's ErrorInfo, or else the error's text.
func Reason(err error) string {
	return cmp.Or(string(refuse.InStatus(status.Convert(err))), status.Convert(err).String())
}

// Holder is a `brokerctl lease` that has printed its line.
type Holder struct {
	*Process `json:"-"`
	ID       string `json:"id"`
	CDPURL   string `json:"cdpUrl"`
}

// CtlLease runs `brokerctl lease` with flags, and waits for its lease.
func (b *Broker) CtlLease(t testing.TB, flags ...string) *Holder {
	t.Helper()
	return AwaitHolder(b.Ctl(t, append([]string{"lease"}, flags...)...))
}

// AwaitHolder waits until a `brokerctl lease` has its lease.
func AwaitHolder(p *Process) *Holder {
	p.t.Helper()
	holder := &Holder{Process: p}
	Check(p.t, json.Unmarshal([]byte(p.AwaitStdout(`^.*\n`)), holder))
	return holder
}

// Connect connects to the lease through brokerctl.
func (h *Holder) Connect() *CDP {
	h.t.Helper()
	return Dial(h.t, h.CDPURL)
}
