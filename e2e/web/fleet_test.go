package web_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func startFleet(t *testing.T) (replicas []*h.Broker, operator string) {
	tokens := h.NewTokensFile(t, "")
	operator = tokens.Add(t, "web", "--role", "operator")
	addresses := []string{h.Loopback(h.FreePort(t)), h.Loopback(h.FreePort(t))}
	for i, name := range []string{"one", "two"} {
		replicas = append(replicas, h.LaunchedShell.Prepare(t).Start(t, h.BrokerOptions{Listen: addresses[i], Flags: []string{
			"--tokens-file", string(tokens), "--replica-name", name, "--peer", addresses[1-i], "--advertise-url",
			"http://localhost",
		}}).As(t, operator))
	}
	return replicas, operator
}

func TestOutages(t *testing.T) {
	t.Parallel()
	replicas, operator := startFleet(t)
	one, page := replicas[0], *replicas[1]
	signal := func(s syscall.Signal) http.Handler { return doing(func() { one.Signal(s) }) }
	site := h.NewSite(t, h.Routes{
		"/freeze": signal(syscall.SIGSTOP), "/thaw": signal(syscall.SIGCONT),
		"/restart": doing(func() { one.Kill(); one.Options.Start(t) }),
	})
	page.Addr = one.Addr // so its leases are there
	play(t, start(t), &page, "outages.js", "SITE="+site.URL, "WORKER="+operator)
}

func TestAnyReplicaTellsHowALeaseEnded(t *testing.T) {
	t.Parallel()
	replicas, operator := startFleet(t)
	id := replicas[0].Lease(t,
		&pb.LeaseOptions{Evidence: &pb.EvidenceOptions{Mode: pb.EvidenceMode_EVIDENCE_MODE_ON_FAILURE}}).ID()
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
