//go:build linux

package safety_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestAnEndedSharedWorkerDoesNotCrashTheBrowser(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--max-browsers", "1")
	site := h.NewSite(t, h.Routes{"/worker.js": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
	})})
	autoAttach := h.P{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}
	// Each of these makes the broker attach to new targets.
	watchers := map[string]func(*testing.T) *h.Hold{}
	for name, options := range map[string]*pb.LeaseOptions{
		"user agent": {Context: &pb.ContextOptions{UserAgent: "x"}}, "flag": {LaunchFlags: []string{"--user-agent=x"}},
		"locale": {Context: &pb.ContextOptions{Locale: "de"}}, "time zone": {WorkerTimeZone: "Asia/Tokyo"},
		"viewport": {Context: &pb.ContextOptions{Viewport: &pb.Viewport{Width: 9, Height: 9}}},
		"evidence": {Evidence: &pb.EvidenceOptions{Mode: pb.EvidenceMode_EVIDENCE_MODE_ON_FAILURE}},
		"profile":  {Profile: "login", SaveProfile: true},
	} {
		watchers[name] = func(t *testing.T) *h.Hold { return b.Lease(t, options) }
	}
	for method, params := range map[string]h.P{"Fetch.enable": nil, "Target.setAutoAttach": autoAttach} {
		watchers[method] = func(t *testing.T) *h.Hold {
			lease := b.Lease(t, nil)
			lease.Connect().Call(method, params)
			return lease
		}
	}
	for name, watch := range watchers {
		t.Run(name, func(t *testing.T) {
			client := b.Connect(t)
			for _, closesContext := range []bool{true, false} {
				context := client.NewContext()
				page := client.OpenIn(context, site.URL)
				page.Eval(`void new SharedWorker("/worker.js")`)
				worker := client.Attach(client.AwaitTarget("shared_worker", site.URL+"/worker.js").ID)
				if closesContext {
					client.Call("Target.disposeBrowserContext", h.P{"browserContextId": context})
				} else {
					client.Call("Target.closeTarget", h.P{"targetId": page.TargetID})
				}
				client.AwaitEvent("Target.detachedFromTarget", worker.SessionID)
				h.Refused(t, "attaching again",
					client.Err("Target.attachToTarget", h.P{"targetId": worker.TargetID, "flatten": true}), "No target")
				neighbour := watch(t)
				h.Equal(t, "a script", neighbour.Connect().Call("Browser.getVersion", nil).Has("product"), true)
				neighbour.Release()
				b.AwaitGone(t, neighbour.ID())
			}
		})
	}

	t.Run("as it starts", func(t *testing.T) {
		_, err := os.Stat("testdata/sharedworker.js") // tells go test that the result depends on it
		h.Check(t, err)
		b.RunNode(t, "testdata/sharedworker.js", site.URL).Succeeds()
	})
	h.Equal(t, "browsers lost", b.Metric(t, "browser_losses_total"), 0)
}

func connectedBrowsers(t *testing.T, b *h.Broker) (leases []int32) {
	for _, browser := range b.Status(t).GetBrowsers() {
		if browser.GetConnected() {
			leases = append(leases, browser.GetLeases())
		}
	}
	return leases
}

func TestABrowserHoldsEightLeases(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--browser-idle-time", "3s")
	first := b.Descendants()
	var leases []*h.Hold
	for range 7 {
		leases = append(leases, b.Lease(t, nil))
	}
	b.AwaitStderr(`launched a browser" browser=b2`) // ahead of need
	for range 13 {
		leases = append(leases, b.Request(t, &pb.Acquire{}))
	}
	for _, lease := range leases {
		lease.Grant()
	}
	loads := connectedBrowsers(t, b)
	h.Equal(t, "the most leases on a browser", slices.Max(loads), 8)

	first.Kill()
	b.AwaitLeases(t, 20-8)
	h.Equal(t, "leases lost", b.Metric(t, `leases_ended_total{reason="browser_lost"}`), 8)
	for _, lease := range leases {
		lease.Release()
	}
	h.UntilEqual(t, "the browsers when idle", func() []int32 { return connectedBrowsers(t, b) }, []int32{0})
}

func TestNewLeasesAvoidAFrozenBrowser(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--browser-timeout", "5m")
	page, frozen := b.Connect(t).Open("about:blank"), b.Descendants()
	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Signal(syscall.SIGCONT)
	h.Contains(t, "status", b.Ctl(t, "status").Succeeds(), "Browser:") // as a job's start does, this takes a moment
	h.Equal(t, "a new lease's script", b.CtlLease(t).Connect().Open("about:blank").Eval("'ran'"), "ran")
	h.Contains(t, "status", b.Ctl(t, "status").Succeeds(), "does not answer")
	frozen.Signal(syscall.SIGCONT)
	h.Equal(t, "the old lease's script", page.Eval("'ran'"), "ran")
	b.AwaitStderr("answers again")
}

func TestABrokerWhoseOnlyBrowserIsFrozenIsNotReady(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--max-browsers", "1", "--browser-timeout", "5m")
	b.Lease(t, nil) // an idle one would be replaced
	frozen := b.Descendants()
	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Signal(syscall.SIGCONT)
	h.UntilEqual(t, "readiness", b.Ready, false)
	waiting := b.Request(t, &pb.Acquire{})
	h.UntilEqual(t, "the worker's place", waiting.Position, 1)
	frozen.Signal(syscall.SIGCONT)
	h.Equal(t, "its script", waiting.Connect().Open("about:blank").Eval("'ran'"), "ran")
	h.Equal(t, "readiness", b.Ready(), true)
}

func TestAPausedHostLosesNothing(t *testing.T) {
	t.Parallel()
	const limit = 8 * time.Second
	b := h.StartBroker(t, "--browser-timeout", limit.String(), "--lease-ttl", limit.String())
	holder := b.CtlLease(t)
	page, browser := holder.Connect().Open("about:blank"), b.Descendants()
	holder.Signal(syscall.SIGSTOP)
	b.Signal(syscall.SIGSTOP)
	browser.Signal(syscall.SIGSTOP)
	time.Sleep(limit + time.Second) // the pause
	b.Signal(syscall.SIGCONT)
	b.Status(t) // its timers have fired before the others can say anything
	browser.Signal(syscall.SIGCONT)
	holder.Signal(syscall.SIGCONT)
	h.Equal(t, "the page", page.Eval("'alive'"), "alive")
	h.Equal(t, "the lease's state", b.Listed(t, holder.ID).GetState(), pb.LeaseState_LEASE_STATE_ACTIVE)
}

func TestAJobWaitsForADrain(t *testing.T) {
	t.Parallel()
	b := h.StartBroker(t, "--drain-timeout", "5m")
	running := b.Lease(t, nil)
	b.Signal(syscall.SIGTERM)
	h.UntilEqual(t, "readiness", b.Ready, false)
	job, holder := b.Ctl(t, "run", "--", "echo", "started"), b.Ctl(t, "lease")
	job.AwaitStderr("draining")
	holder.AwaitStderr("draining")
	b.Ctl(t, "run", "--max-wait", "1s", "--", "true").Fails("draining", "1s")
	h.Equal(t, "the job's output meanwhile", job.Stdout(), "")
	running.Release()
	b.Wait()
	h.BrokerOptions{Listen: b.Addr}.Start(t)
	h.Equal(t, "the job's output", job.Succeeds(), "started")
	h.AwaitHolder(holder)
}

func withDescriptors(limit int) h.BrokerOptions {
	return h.BrokerOptions{Under: []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, limit), "sh"}}
}

func TestWaitersLeaveDescriptorsForRunningLeases(t *testing.T) {
	t.Parallel()
	options := withDescriptors(512)
	options.Flags = []string{"--max-leases", "1"}
	b, site := options.Start(t), h.NewSite(t, nil)
	client := b.Connect(t)
	var refused atomic.Int32
	var waiters sync.WaitGroup
	defer waiters.Wait()
	const crowd, queue = 600, 512 / 8
	for range crowd {
		conn, err := net.Dial("tcp", b.HTTPAddr)
		h.Check(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "GET /cdp HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"+
			"Sec-WebSocket-Key: a2V5\r\nSec-WebSocket-Version: 13\r\n\r\n", b.HTTPAddr)
		waiters.Go(func() {
			if answer, _ := bufio.NewReader(conn).ReadString('\n'); strings.Contains(answer, "429") { // and it stays connected
				refused.Add(1)
			}
		})
	}
	h.UntilEqual(t, "the workers turned away", refused.Load, crowd-queue)
	status, _ := h.Get(b.URL("/healthz"))
	h.Equal(t, "/healthz", status, http.StatusOK)
	h.Equal(t, "the running lease's page", client.Open(site.URL).Title(), "form")
}

func TestOneLeaseCannotUseUpABrowsersDescriptors(t *testing.T) {
	t.Parallel()
	b, site := withDescriptors(512).Start(t), h.NewSite(t, nil)
	neighbour, greedy := b.Connect(t), b.Lease(t, nil)
	client := greedy.Connect()
	page := client.Open(site.URL)
	var err error
	for i := 0; i < 200 && err == nil; i++ {
		err = client.Err("Target.createTarget", h.P{"url": "about:blank"})
	}
	h.Refused(t, "one more page", err, "ulimit -n")
	h.Equal(t, "the neighbour's page", neighbour.Open(site.URL).Title(), "form")
	page.Send("Runtime.evaluate",
		h.P{"expression": `for (let i = 0; i < 200; i++) open("about:blank", "", "noopener")`, "userGesture": true})
	h.Contains(t, "the end after popups", greedy.End().GetMessage(), "ulimit -n")
	h.Equal(t, "the neighbour's page afterwards", neighbour.Open(site.URL).Title(), "form")
}

func TestWaitingForAReuseKeyPlacesNothing(t *testing.T) {
	t.Parallel()
	b, options := h.StartBroker(t, "--browsers", "2"), &pb.LeaseOptions{Reuse: "suite"}
	b.Lease(t, options)
	waiter := b.Request(t, &pb.Acquire{Options: options, MaxWait: durationpb.New(time.Second)})
	h.Refused(t, "the wait", waiter.Err(), "holds the reuse key")
	// A spinning broker makes millions.
	_, page := h.Get(b.URL("/metrics"))
	allocations, err := strconv.ParseFloat(regexp.MustCompile(`\ngo_memstats_mallocs_total ` +
		`(\S+)`).FindStringSubmatch(page)[1], 64)
	h.Check(t, err)
	h.Equal(t, fmt.Sprint(allocations, " allocations are few"), allocations < 200e3, true)
}

func TestAParkedPageCannotRunAway(t *testing.T) {
	t.Parallel()
	b, options := h.StartBroker(t, "--max-page-memory", "200MiB"), &pb.LeaseOptions{Reuse: "suite"}
	parked := make(chan struct{})
	site := h.NewSite(t, nil)
	lease := b.Lease(t, options)
	// Its request fails when the context is parked.
	hold := h.NewSite(t, h.Routes{"/": http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(parked)
		<-r.Context().Done()
	})})
	lease.Connect().Open(site.URL).Eval(`void fetch("` + hold.URL +
		`").catch(() => hoard = new Uint8Array(300 << 20).fill(1))`)
	h.Receive(t, "the request", parked)
	lease.Release()
	b.AwaitStderr("ending a page for its memory")
	h.Until(t, "a fresh context", func() bool {
		next := b.Lease(t, options)
		defer next.Release()
		return !next.Grant().GetReused()
	})
}
