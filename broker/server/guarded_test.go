package server

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/gobwas/ws/wsutil"
	"google.golang.org/grpc/codes"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/link"
)

func TestPanicInAScopeEndsOnlyItsConnection(t *testing.T) {
	const told = "the broker failed"
	for name, test := range map[string]struct {
		method  string
		provoke func(*testing.T, *fixture, *pb.Grant)
	}{
		"a stream's Connect": {"Connect", func(t *testing.T, f *fixture, grant *pb.Grant) {
			_, err := f.devtools(t.Context(), &pb.DevtoolsOpen{Lease: keyOf(grant), ConnectionId: "1"}).Recv()
			wantError(t, err, codes.Internal, "INTERNAL", told)
		}},
		"a socket's Connect": {"Connect", func(t *testing.T, f *fixture, grant *pb.Grant) {
			if status, body := f.get(strings.TrimPrefix(grant.GetCdpUrl(), "ws://"+httpHost),
				upgrade...); status != http.StatusInternalServerError {
				t.Errorf("got %d %s", status, body)
			}
		}},
		"a stream's Send": {"Send", streamEndsWith(told)},
		"a stream's Recv": {"Recv", streamEndsWith(told)},
		"a socket's Send": {"Send", socketEndsWith(told)},
		"a socket's Recv": {"Recv", socketEndsWith(told)},
		"a stream's Close": {"Close", func(_ *testing.T, f *fixture, grant *pb.Grant) {
			conn := link.NewConn(link.DevtoolsWindow, 0)
			f.carry(grant, "1", conn)
			_ = conn.Close()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 1, func(t *testing.T, f *fixture) {
				var done atomic.Bool
				f.browser.OnConn = func(method string) {
					if method == test.method && !done.Swap(true) {
						panic("boom")
					}
				}
				_, grant := f.lease()
				test.provoke(t, f, grant)
				if synctest.Wait(); !strings.Contains(f.logs.String(), "boom") {
					t.Error("the panic was not logged")
				}
				conn := must(f.socket(t.Context(), grant.GetCdpUrl()))
				defer conn.Close()
				wantEcho(t, conn, "the lease lives")
			})
		})
	}
}

func streamEndsWith(text string) func(*testing.T, *fixture, *pb.Grant) {
	return func(t *testing.T, f *fixture, grant *pb.Grant) {
		conn := link.NewConn(link.DevtoolsWindow, 0)
		f.carry(grant, "1", conn)
		_ = conn.Send(t.Context(), []byte("hello"))
		if _, err := conn.Recv(t.Context()); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func socketEndsWith(text string) func(*testing.T, *fixture, *pb.Grant) {
	return func(t *testing.T, f *fixture, grant *pb.Grant) {
		conn := must(f.socket(t.Context(), grant.GetCdpUrl()))
		_ = wsutil.WriteClientText(conn, []byte("hello"))
		wantClose(t, conn, text)
	}
}
