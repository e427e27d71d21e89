package server

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/sessionstest"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

// frames is a worker's Devtools stream.
type frames struct {
	stream pb.LeaseService_DevtoolsClient
}

func (f frames) Send(frame *pb.Frame) error {
	return f.stream.Send(&pb.DevtoolsRequest{Message: &pb.DevtoolsRequest_Frame{Frame: frame}})
}

func (f frames) Recv() (*pb.Frame, error) {
	response, err := f.stream.Recv()
	return response.GetFrame(), err
}

func (f *fixture) devtools(ctx context.Context, open *pb.DevtoolsOpen) frames {
	stream := must(f.workers.Devtools(ctx))
	_ = stream.Send(&pb.DevtoolsRequest{Message: &pb.DevtoolsRequest_Open{Open: open}})
	return frames{stream}
}

// carry runs conn over a new stream, until cut is called.
func (f *fixture) carry(grant *pb.Grant, name string, conn *link.Conn) (cut func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	stream := f.devtools(ctx, &pb.DevtoolsOpen{Lease: keyOf(grant), ConnectionId: name, Received: conn.Received()})
	go func() {
		defer cancel()
		_ = conn.Run(ctx, stream, 0)
	}()
	synctest.Wait()
	return func() { cancel(); synctest.Wait() }
}

func wantLeaseEnd(t *testing.T, conn *link.Conn, reason pb.EndReason) {
	t.Helper()
	_, err := conn.Recv(t.Context())
	if end, ok := errors.AsType[*link.EndError](err); !ok || end.End.GetLeaseEnd().GetReason() != reason {
		t.Errorf("got %v, want %v", err, reason)
	}
}

func TestLargeMessageAndLastReplyComeBeforeTheEnd(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		h, grant := f.lease()
		conn := link.NewConn(link.DevtoolsWindow, 0)
		f.carry(grant, "c", conn)
		for _, message := range [][]byte{bytes.Repeat([]byte("x"), 9<<20), []byte(sessionstest.LastWords)} {
			_ = conn.Send(t.Context(), bytes.Clone(message))
			if got, err := conn.Recv(t.Context()); !bytes.Equal(got, message) {
				t.Fatalf("got %d bytes and %v, want %d bytes", len(got), err, len(message))
			}
		}
		wantLeaseEnd(t, conn, pb.EndReason_END_REASON_RELEASED)
		h.wantEnd(pb.EndReason_END_REASON_RELEASED)
	})
}

func TestResumeDeliversRepliesOfALeaseThatIsGone(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		_, grant := f.lease()
		ctx, cut := context.WithCancel(t.Context())
		open := &pb.DevtoolsOpen{Lease: keyOf(grant), ConnectionId: "c"}
		_ = f.devtools(ctx, open).Send(&pb.Frame{Data: []byte("hello")})
		synctest.Wait()
		cut()
		f.revoke(grant.GetId())
		f.wantLoad(0, 0)

		stream := f.devtools(t.Context(), open)
		var data []byte
		for {
			frame := must(stream.Recv())
			if data = append(data, frame.GetData()...); frame.GetEnd() != nil {
				if string(data) != "hello" || frame.GetEnd().GetLeaseEnd().GetMessage() != "stuck job" {
					t.Errorf("got %q, then %v", data, frame.GetEnd())
				}
				break
			}
		}

		late := link.NewConn(link.DevtoolsWindow, 0)
		f.carry(grant, "new", late)
		wantLeaseEnd(t, late, pb.EndReason_END_REASON_REVOKED)
	})
}

func TestParkedConnectionIsClosedAfterTheTTL(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		h, grant := f.lease()
		f.carry(grant, "c", link.NewConn(link.DevtoolsWindow, 0))()
		for _, want := range []int32{1, 0} {
			h.send(heartbeat)
			time.Sleep(ttl / 2)
			if got := f.list()[0].GetConnections(); got != want {
				t.Errorf("%d connections, want %d", got, want)
			}
		}
	})
}

func TestBadDevtoolsStreams(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		_, grant := f.lease()
		f.carry(grant, "c", link.NewConn(link.DevtoolsWindow, 0))
		noSecret := &pb.LeaseKey{Id: grant.GetId()}
		for _, test := range []struct {
			open         *pb.DevtoolsOpen
			code         codes.Code
			reason, text string
		}{
			{&pb.DevtoolsOpen{Lease: noSecret, ConnectionId: "c"}, codes.NotFound, "LEASE_NOT_FOUND", "secret"},
			{&pb.DevtoolsOpen{Lease: keyOf(grant), ConnectionId: "d", Received: 5}, codes.NotFound,
				"LEASE_NOT_FOUND", "resumed"},
			{&pb.DevtoolsOpen{Lease: keyOf(grant)}, codes.InvalidArgument, "INVALID_ARGUMENT", "connection_id"},
		} {
			_, err := f.devtools(t.Context(), test.open).Recv()
			wantError(t, err, test.code, test.reason, test.text)
		}
		stream := frames{must(f.workers.Devtools(t.Context()))}
		_ = stream.Send(&pb.Frame{})
		_, err := stream.Recv()
		wantError(t, err, codes.InvalidArgument, "INVALID_ARGUMENT", "must be open")
	})
}
