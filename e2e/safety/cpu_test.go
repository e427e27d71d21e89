//go:build linux

package safety_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

const loops = 9

// startLoops gives a new lease endless loops, in pages that answer nothing or in the workers of one page.
func startLoops(t testing.TB, b *h.Broker, count int, inWorkers bool) *h.Hold {
	lease := b.Lease(t, nil)
	client := lease.Connect()
	if inWorkers {
		client.Open("about:blank").Eval(fmt.Sprintf(
			`for (let i = 0; i < %d; i++) new Worker(URL.createObjectURL(new Blob(["for (;;);"]))); 0`, count))
		return lease
	}
	var pages []h.Page
	for range count {
		pages = append(pages, client.Open("about:blank"))
	}
	for _, page := range pages {
		page.Send("Runtime.evaluate", h.P{"expression": "for (;;);"})
	}
	return lease
}

func TestAGreedyLeaseIsMeasuredAndHeldToItsShare(t *testing.T) {
	for _, inWorkers := range []bool{false, true} {
		t.Run(fmt.Sprint("workers=", inWorkers), func(t *testing.T) {
			// One core is a host that four loops fill, wherever this runs.
			b := h.BrokerOptions{Under: []string{"taskset", "--cpu-list", "0"}}.Start(t)
			neighbour := b.Lease(t, nil)
			page := neighbour.Connect().Open("about:blank")
			greedy := startLoops(t, b, 4, inWorkers)
			cpu := func(lease *h.Hold) time.Duration { return b.Listed(t, lease.ID()).GetCpuTime().AsDuration() }
			h.Until(t, "the greedy lease to be throttled", func() bool {
				page.Eval("0")
				return b.Metric(t, "leases_throttled") == 1
			})
			h.Until(t, "its CPU to be counted", func() bool { return cpu(greedy) > time.Second+cpu(neighbour) })
			h.Until(t, "it to be let go while the neighbour is idle",
				func() bool { return b.Metric(t, "leases_throttled") == 0 })
			h.Equal(t, "the tenant's CPU has the lease's", b.Metric(t, `browser_cpu_seconds_total{tenant="default"}`) >= 1, true)
		})
	}
}

// While both leases have a page that does not answer, nothing tells whose the loops are.
func TestANeighbourThatWasBusyIsToldFromAGreedyLease(t *testing.T) {
	b := h.BrokerOptions{Under: []string{"taskset", "--cpu-list", "0"}}.Start(t)
	neighbour := b.Lease(t, nil)
	page := neighbour.Connect().Open("about:blank")
	page.Send("Runtime.evaluate", h.P{"expression": "for (;;);"})
	startLoops(t, b, 4, false)
	h.Until(t, "the loops to be billed",
		func() bool { return b.Listed(t, neighbour.ID()).GetCpuTime().AsDuration() > 1500*time.Millisecond })
	page.Call("Runtime.terminateExecution", nil)
	h.Until(t, "the greedy lease to be throttled", func() bool {
		page.Eval("0")
		return b.Metric(t, "leases_throttled") == 1
	})
}

// BenchmarkANeighbourOfEndlessLoops reports how many times longer a small test takes. The target is 2 at most.
func BenchmarkANeighbourOfEndlessLoops(b *testing.B) {
	broker, site := h.StartBroker(b), h.NewSite(b, nil)
	client := broker.Connect(b)
	median := func() float64 {
		var times []float64
		for began := time.Now(); time.Since(began) < 10*time.Second; {
			start, context := time.Now(), client.NewContext()
			client.OpenIn(context, site.URL).Eval(`let x = 0; for (let i = 0; i < 3e7; i++) x += Math.sqrt(i); x`)
			client.Call("Target.disposeBrowserContext", h.P{"browserContextId": context})
			times = append(times, time.Since(start).Seconds())
		}
		slices.Sort(times)
		return times[len(times)/2]
	}
	for b.Loop() {
		for unit, inWorkers := range map[string]bool{"times/pages": false, "times/workers": true} {
			alone := median()
			greedy := startLoops(b, broker, loops, inWorkers)
			b.ReportMetric(median()/alone, unit)
			greedy.Release()
			broker.AwaitGone(b, greedy.ID())
		}
	}
}
