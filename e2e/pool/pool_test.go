// Package pool_test checks how leases are spread over browsers, and how browsers and contexts come and go.
package pool_test

import (
	"fmt"
	"slices"
	"testing"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

func browserOf(t *testing.T, broker *h.Broker, lease *h.Hold) string {
	t.Helper()
	return broker.Listed(t, lease.ID()).GetBrowserId()
}

func connected(t *testing.T, broker *h.Broker) (ids []string) {
	t.Helper()
	for _, browser := range broker.Status(t).GetBrowsers() {
		if browser.GetConnected() {
			ids = append(ids, browser.GetId())
		}
	}
	return ids
}

func TestLeasesGoToTheLeastLoadedBrowser(t *testing.T) {
	t.Parallel()
	broker := h.AttachedShell.Prepare(t).Start(t, h.BrokerOptions{Flags: []string{"--browsers", "1"}})
	h.Until(t, "both browsers", func() bool { return len(connected(t, broker)) == 2 })
	on := map[string][]*h.Hold{}
	for range 4 {
		lease := broker.Lease(t, nil)
		h.Equal(t, "a script", lease.Connect().Open("about:blank").Eval("'ran'"), "ran")
		id := browserOf(t, broker, lease)
		on[id] = append(on[id], lease)
	}
	lighter := connected(t, broker)[1]
	h.Equal(t, "leases on one of the two", len(on[lighter]), 2)
	on[lighter][0].Release()
	broker.AwaitLeases(t, 3)
	h.Equal(t, "the next lease's browser", browserOf(t, broker, broker.Lease(t, nil)), lighter)
}

func TestARetiredBrowserServesItsLeasesToTheEnd(t *testing.T) {
	for cause, flags := range map[string][]string{
		"served 1 contexts": {"--retire-contexts", "1"},
		"besides its pages": {"--retire-memory", "1MiB"},
		"3s old":            {"--retire-age", "3s"},
	} {
		t.Run(flags[0], func(t *testing.T) {
			t.Parallel()
			broker := h.StartBroker(t, flags...)
			old := broker.Lease(t, nil)
			page, id := old.Connect().Open("about:blank"), browserOf(t, broker, old)
			broker.AwaitStderr(fmt.Sprintf(`retiring a browser" browser=%s .*%s`, id, cause))

			if next := browserOf(t, broker, broker.Lease(t, nil)); next == id {
				t.Errorf("a new lease went to the retired browser %s", id)
			}
			h.Equal(t, "the old lease's page", page.Eval("'alive'"), "alive")
			old.Release()
			h.Until(t, "the retired browser to close", func() bool {
				h.Equal(t, "ready", broker.Ready(), true)
				return !slices.Contains(connected(t, broker), id)
			})
			h.Equal(t, "browsers lost", broker.Metric(t, `browser_losses_total{backend="launch"}`), 0)
		})
	}
}

func TestARunawayPageEndsOnlyItsLease(t *testing.T) {
	t.Parallel()
	broker := h.StartBroker(t, "--max-page-memory", "300MiB")
	neighbour, runaway := broker.Connect(t).Open("about:blank"), broker.Lease(t, nil)
	// It never yields, so the page cannot be asked how large it is.
	runaway.Connect().Open("about:blank").Send("Runtime.evaluate",
		h.P{"expression": "hoard = new Uint8Array(400 << 20).fill(1); for (const end = Date.now() + 60000; " +
			"Date.now() < end;);"})
	h.Equal(t, "the reason", runaway.End().GetReason(), pb.EndReason_END_REASON_LIMIT_EXCEEDED)
	h.Contains(t, "the message", runaway.End().GetMessage(), "--max-page-memory")
	h.Equal(t, "the neighbour", neighbour.Eval("'alive'"), "alive")
	if broker.Metric(t, "browser_memory_bytes") < 1<<20 {
		t.Error("the browser's memory is not reported")
	}
}

func TestAReuseKeyHandsOnOneLiveContext(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t, "--browsers", "2", "--reuse-count", "3"), h.NewSite(t, nil)
	options := &pb.LeaseOptions{Reuse: "suite"}
	first := broker.Lease(t, options)
	first.Connect().Open(site.URL).Eval("uses = 1; document.cookie = 'who=suite'")
	h.Equal(t, "another key's cookies",
		broker.Lease(t, &pb.LeaseOptions{Reuse: "other"}).Connect().Open(site.URL).Eval("document.cookie"), "")

	previous := first
	for _, want := range []string{"2 who=suite", "3 who=suite"} {
		next := broker.Request(t, &pb.Acquire{Options: options})
		h.Until(t, "the next holder to queue", func() bool { return next.Position() > 0 })
		h.Equal(t, "granted while the key is held", next.HasGrant(), false)
		previous.Release()
		h.Equal(t, "reused", next.Grant().GetReused(), true)
		client := next.Connect()
		h.Equal(t, "the page",
			client.Attach(client.AwaitTarget("page", site.URL+"/").ID).Eval("++uses + ' ' + document.cookie"), want)
		previous = next
	}
	previous.Release()

	fresh := broker.Lease(t, options)
	h.Equal(t, "reused past the count", fresh.Grant().GetReused(), false)
	h.Equal(t, "cookies past the count", fresh.Connect().Open(site.URL).Eval("document.cookie"), "")
	broker.Ctl(t, "revoke", fresh.ID()).Succeeds()
	h.Equal(t, "reused after an unclean end", broker.Lease(t, options).Grant().GetReused(), false)
}

func TestAnIdleContextIsDisposed(t *testing.T) {
	t.Parallel()
	upstream := h.AttachedShell.Prepare(t)
	broker, owner := upstream.Start(t, h.BrokerOptions{Flags: []string{"--reuse-idle-time", "1s"}}),
		h.Dial(t, upstream.OwnerURL)
	lease := broker.Lease(t, &pb.LeaseOptions{Reuse: "suite"})
	lease.Connect().Open("about:blank")
	h.Equal(t, "contexts in use", len(owner.Contexts()), 1)
	lease.Release()
	h.UntilEqual(t, "contexts after the idle time", func() int { return len(owner.Contexts()) }, 0)
}
