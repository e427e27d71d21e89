package server

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/browserbroker/browserbroker/broker/sessions"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

func TestEventsWaitForNoReader(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		events := must(f.admin.WatchEvents(t.Context(), &pb.WatchEventsRequest{}))
		must(events.Recv())
		// The label fills the stream's window soon, and the TTL has each request refused.
		request := sessions.Request{}
		request.Options.TTL, request.Options.Labels = 1, map[string]string{"job": strings.Repeat("x", 1000)}
		for range 2 * eventBacklog {
			_, _ = f.leases.Acquire(t.Context(), request, nil)
		}
		for {
			if _, err := events.Recv(); err != nil {
				wantError(t, err, codes.ResourceExhausted, "LIMIT_EXCEEDED", "behind")
				return
			}
		}
	})
}
