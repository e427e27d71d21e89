package web_test

import (
	"strings"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestAnyReplicaTellsHowALeaseEnded(t *testing.T) {
	t.Parallel()
	tokens := h.NewTokensFile(t, "")
	operator := tokens.Add(t, "web", "--role", "operator")
	addresses := []string{h.Loopback(h.FreePort(t)), h.Loopback(h.FreePort(t))}
	var replicas []*h.Broker
	for i, name := range []string{"one", "two"} {
		replicas = append(replicas, h.LaunchedShell.Prepare(t).Start(t, h.BrokerOptions{Listen: addresses[i], Flags: []string{
			"--tokens-file", string(tokens), "--replica-name", name, "--peer", addresses[1-i], "--advertise-url", "http://localhost",
		}}).As(t, operator))
	}
	id := replicas[0].Lease(t, &pb.LeaseOptions{Evidence: &pb.EvidenceOptions{Mode: pb.EvidenceMode_EVIDENCE_MODE_ON_FAILURE}}).ID()
	replicas[0].Ctl(t, "revoke", id, "-m", "enough").Succeeds()
	var answer string
	h.Until(t, "the other replica's answer", func() bool {
		_, answer = h.Get(replicas[1].URL("/ui/api/ended?id="+id), "Authorization", "Bearer "+operator)
		return strings.Contains(answer, id)
	})
	h.Contains(t, "the answer", answer, "END_REASON_REVOKED", "enough")
	h.Until(t, "a file from the other replica's folder", func() bool {
		_, answer = h.Get(replicas[1].URL("/ui/api/evidence/"+id+"/events.log"), "Authorization", "Bearer "+operator)
		return strings.Contains(answer, "ended revoked: enough")
	})
}
