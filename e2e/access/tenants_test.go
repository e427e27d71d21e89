package access

import (
	"os"
	"strings"
	"syscall"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func edit(t *testing.T, path, old, with string) {
	t.Helper()
	text, err := os.ReadFile(path)
	h.Check(t, err)
	h.Contains(t, path, string(text), old)
	h.Check(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, with, 1)), 0o600))
}

func TestTenants(t *testing.T) {
	t.Parallel()
	file := h.NewTokensFile(t, "tenants:\n  web:\n    quota: 1\n")
	webToken, shopToken := file.Add(t, "web"), file.Add(t, "shop", "--role", "operator")
	rootToken := file.Add(t, "platform", "--role", "operator", "--all-tenants")
	b := h.StartBroker(t, "--tokens-file", string(file), "--public-metrics", "--drain-timeout", "10m",
		"--max-leases", "10", "--warm-contexts", "0")
	web, shop, root := b.As(t, webToken), b.As(t, shopToken), b.As(t, rootToken)
	ownEvents, allEvents := shop.Ctl(t, "events"), root.Ctl(t, "events", "-o", "json")
	ownEvents.AwaitStdout("following")
	allEvents.AwaitStdout("FOLLOWING")
	running := web.Lease(t, nil)

	t.Run("own browser and own events", func(t *testing.T) {
		other := shop.Lease(t, nil)
		if root.Listed(t, running.ID()).GetBrowserId() == root.Listed(t, other.ID()).GetBrowserId() {
			t.Error("two tenants share a launched browser")
		}
		allEvents.AwaitStdout(running.ID())
		ownEvents.AwaitStdout("granted +lease=" + other.ID())
		h.Omits(t, "a tenant's events", ownEvents.Stdout(), running.ID())
		h.Omits(t, "a tenant's status", shop.Ctl(t, "status").Succeeds(), "\nweb ",
			root.Status(t).GetBrowsers()[0].GetEndpoint())
	})

	t.Run("edits of the file", func(t *testing.T) {
		waiting := web.Request(t, &pb.Acquire{})
		h.UntilEqual(t, "a place in the queue", waiting.Position, 1)
		edit(t, string(file), "quota: 1", "quota: many")
		b.AwaitStderr("last good one stays in force.*line 3")
		h.Equal(t, "the alarm", b.Metric(t, `reload_failed{file="tokens"}`), 1)
		h.Equal(t, "waiting workers", web.Status(t).GetQueued(), 1)

		socket := h.Dial(t, "ws://"+b.HTTPAddr+"/cdp?token="+shopToken)
		held, successor := shop.Lease(t, nil), auth.NewToken()
		edit(t, string(file), auth.Hash(shopToken), auth.Hash(successor))
		edit(t, string(file), "quota: many", "quota: 2")
		waiting.Grant()
		h.Refused(t, "a stream with a withdrawn token", held.Err(), "withdrawn")
		socket.AwaitClosed()
		ownEvents.Fails("withdrawn")
		shop.Ctl(t, "status").Fails("does not know the token")
		b.As(t, successor).Ctl(t, "revoke", held.ID()).Succeeds()
		h.UntilEqual(t, "the alarm", func() float64 { return b.Metric(t, `reload_failed{file="tokens"}`) }, 0)
	})

	t.Run("a drain that is cut short", func(t *testing.T) {
		drain := root.Ctl(t, "drain")
		drain.AwaitStdout("draining, 1 lease to go")
		b.Signal(syscall.SIGTERM) // as an orchestrator does after its hook has begun the drain
		h.Equal(t, "a running lease", running.Connect().Open("data:text/html,<title>on</title>").Title(), "on")
		b.Signal(syscall.SIGINT)
		h.Equal(t, "the end", running.End().GetReason(), pb.EndReason_END_REASON_SHUTDOWN)
		drain.Fails("cut off 1 lease")
		b.Succeeds()
		allEvents.AwaitStdout("END_REASON_SHUTDOWN")
		allEvents.AwaitStderr("events are lost")
	})
}
