// Package fleet tests three replicas behind one address.
package fleet

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/browserbroker/browserbroker/client"
	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

func TestFleet(t *testing.T) {
	f := startFleet(t)
	t.Run("one address for operators", func(t *testing.T) { testOperating(t, f) })
	t.Run("shared profile", func(t *testing.T) { testSharedProfile(t, f) })
	if t.Run("rolling restart", func(t *testing.T) { testRollingRestart(t, f) }) {
		t.Run("killed replica", func(t *testing.T) { testKill(t, f) })
	}
}

func testOperating(t *testing.T, f *fleet) {
	events := f.ctl(t, f.operator, "events")
	var leases []*h.Hold
	for _, name := range names {
		events.AwaitStdout("following +replica=" + name)
		leases = append(leases, f.leaseOn(t, name, nil))
	}
	status, list := f.ctl(t, f.operator, "status").Succeeds(), f.ctl(t, f.operator, "leases").Succeeds()
	h.Contains(t, "the status", status, "3 of 30", "\nann ", "\nben ", "\ncal ")
	for range names { // the balancer takes a grant's URL to each replica in turn
		leases[0].Connect().Call("Browser.getVersion", nil)
	}
	for _, lease := range leases { // each brokerctl reaches the same replica first
		h.Contains(t, "the list", list, lease.ID())
		f.ctl(t, f.operator, "revoke", lease.ID()).Succeeds()
		h.Equal(t, "the end", lease.End().GetReason(), pb.EndReason_END_REASON_REVOKED)
		events.AwaitStdout(fmt.Sprintf("ended +lease=%s tenant=web replica=%s reason=revoked", lease.ID(),
			homeOf(lease.ID())))
	}
}

func testSharedProfile(t *testing.T, f *fleet) {
	saver := f.leaseOn(t, "ann", &pb.LeaseOptions{Profile: "login", SaveProfile: true})
	saver.Connect().Open("about:blank").Call("Network.setCookie",
		h.P{"name": "user", "value": "alice", "url": "https://shop.example"})
	saver.Release()
	user := f.leaseOn(t, "ben", &pb.LeaseOptions{Profile: "login"})
	h.Contains(t, "the cookies on another replica", fmt.Sprint(user.Connect().Call("Storage.getCookies", nil)), "alice")
}

// crew is workers that run all the time.
type crew []*h.Process

// awaitJobs waits until each has passed so many more.
func (c crew) awaitJobs(t *testing.T, jobs int) {
	t.Helper()
	passed := func(p *h.Process) int { return strings.Count(p.Stdout(), "passed") }
	goals := map[*h.Process]int{}
	for _, p := range c {
		goals[p] = passed(p) + jobs
	}
	for p, goal := range goals {
		h.Until(t, "the jobs of a worker", func() bool {
			if p.Exited() {
				t.Fatalf("%v failed", p)
			}
			return passed(p) >= goal
		})
	}
}

func testRollingRestart(t *testing.T, f *fleet) {
	site := h.NewSite(t, nil)
	workers := crew{
		f.ctl(t, f.worker, "run", "--", "node", "testdata/worker.js", site.URL),
		h.Node(t, "testdata/worker.js", site.URL, "ws://"+f.httpAddr+"/cdp?token="+f.worker),
	}
	for i, name := range names {
		replica := f.replicas[name]
		resident, passing := f.spreadLease(t, name), f.spreadLease(t, names[(i+1)%len(names)])

		var drain *h.Process
		if i == 0 {
			replica.Signal(syscall.SIGTERM)
		} else {
			drain = f.ctl(t, f.operator, "drain", "--replica", name)
		}
		h.Until(t, "the drain of "+name, func() bool { return !replica.Ready() })
		// The balancer has not noticed yet, and brings the replica new workers.
		workers.awaitJobs(t, 2)
		h.Until(t, name+" to pass a worker on",
			func() bool { return replica.Metric(t, `forwarded_total{kind="acquire"}`) > 0 })
		f.remove(replica)
		workers.awaitJobs(t, 1)
		resident.check()
		h.Check(t, resident.Release(h.Context(t)))

		replica.Succeeds()
		h.Omits(t, "the log of "+name, replica.Stderr(), "timed out", "reason=shutdown")
		if drain != nil {
			h.Contains(t, "the progress", drain.Succeeds(), name+": draining, ", name+": drained")
		}
		passing.check()
		f.start(name)
		h.Check(t, passing.Release(h.Context(t)))
	}
	workers.awaitJobs(t, 1)
	for _, p := range workers {
		p.Signal(syscall.SIGTERM)
		p.Succeeds()
	}
}

func testKill(t *testing.T, f *fleet) {
	victim, survivors := f.spreadLease(t, "ann"), []*spread{f.spreadLease(t, "ben"), f.spreadLease(t, "cal")}
	browser := f.replicas["ann"].Descendants()
	f.replicas["ann"].Kill() // and the balancer goes on sending it streams

	h.Receive(t, "the end of the killed replica's lease", victim.Done())
	if err := victim.Err(); !errors.Is(err, client.ErrNotFound) || !strings.Contains(err.Error(), "replica ann stopped") {
		t.Errorf("the lease ended with %v", err)
	}
	for _, lease := range survivors {
		lease.check()
	}
	list := f.ctl(t, f.operator, "leases")
	h.Contains(t, "the list", list.Succeeds(), survivors[0].ID(), survivors[1].ID())
	h.Contains(t, "the warning", list.Stderr(), "lacks the replica ann")
	browser.AwaitGone(t)
}
