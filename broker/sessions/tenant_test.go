package sessions_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

func of(tenant string) sessions.Request { return sessions.Request{Tenant: tenant, Pinned: true} }

func longQueue(config *sessions.Config) { config.MaxQueue = 1000 }

func TestACrowdOfOneTenantDoesNotStarveAnother(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		running := f.start(of("big")).granted()
		var big []*worker
		for range 500 {
			big = append(big, f.start(of("big")))
		}
		first, second := f.start(of("small")), f.start(of("small"))
		first.waiting(1)
		second.waiting(2)
		for _, next := range []*worker{first, big[0], second, big[1], big[2]} {
			running.Release()
			running = next.granted()
		}
	}, longQueue)
}

func TestFreeCapacityGoesToTheTenantThatHoldsLeast(t *testing.T) {
	run(t, 3, func(_ *testing.T, f *fixture) {
		f.start(of("slow")).granted()
		f.start(of("slow")).granted()
		running := f.start(of("quick")).granted()
		f.start(of("slow"))
		for range 3 {
			next := f.start(of("quick"))
			running.Release()
			running = next.granted()
		}
	})
}

func TestQuota(t *testing.T) {
	run(t, 4, func(t *testing.T, f *fixture) {
		f.SetPolicies(map[string]sessions.Policy{"web": {Quota: 1}})
		first := f.start(of("web")).granted()
		second, third := f.start(of("web")), f.start(of("web"))
		second.waiting(1)
		f.start(of("shop")).granted()

		impatient := f.start(sessions.Request{Tenant: "web", MaxWait: new(time.Duration(0))})
		if impatient.refused(refuse.WaitLimit); !strings.Contains(impatient.err.Error(), "quota") {
			t.Errorf("the refusal does not name the quota: %v", impatient.err)
		}

		f.SetPolicies(map[string]sessions.Policy{"web": {Quota: 2}})
		running := second.granted()
		f.SetPolicies(map[string]sessions.Policy{"web": {Quota: 1}})
		f.wantEnd(running, "")
		first.Release()
		f.wantLoad(2, 1)
		if want := []sessions.TenantStatus{{Name: "shop", Leases: 1},
			{Name: "web", Quota: 1, Leases: 1, Queued: 1}}; !slices.Equal(f.Tenants(), want) {
			t.Errorf("the tenants are %v", f.Tenants())
		}
		running.Release()
		third.granted()
	})
}

func TestAFullQueueTurnsAwayTheLongestLine(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		f.hold()
		big := []*worker{f.start(of("big")), f.start(of("big")), f.start(of("big")), f.start(of("big"))}
		f.start(of("small"))
		big[3].refused(refuse.QueueFull)
		f.start(of("small"))
		big[2].refused(refuse.QueueFull)
		f.start(of("small")).refused(refuse.QueueFull)
		f.wantLoad(1, 4)
	})
}

func TestBorrowingIsGrantedForEachTenant(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		borrow := func(tenant string) *worker {
			return f.start(sessions.Request{Tenant: tenant, Pinned: true, Options: lease.Options{Borrow: true}})
		}
		f.SetPolicies(map[string]sessions.Policy{"web": {}, "shop": {NoBorrow: true}})
		borrow("shop").refused(refuse.NotAllowed)
		borrow("web").granted()
		waiting := borrow("web")
		f.SetPolicies(map[string]sessions.Policy{"web": {NoBorrow: true}})
		waiting.refused(refuse.NotAllowed)
	})
}

func TestRequestIDsAreATenantsOwn(t *testing.T) {
	run(t, 2, func(t *testing.T, f *fixture) {
		web, shop := f.start(sessions.Request{Tenant: "web", RequestID: "1"}),
			f.start(sessions.Request{Tenant: "shop", RequestID: "1"})
		if web.granted() == shop.granted() {
			t.Error("a request id gave another tenant's lease")
		}
	})
}

func TestMaxAgeEndsALeaseWhoseWorkerIsAlive(t *testing.T) {
	const maxAge = 10 * ttl
	run(t, 2, func(_ *testing.T, f *fixture) {
		pinned, renewed := f.hold(), f.start(sessions.Request{}).granted()
		for range maxAge/time.Second - 1 {
			time.Sleep(time.Second)
			renewed.Heard()
		}
		f.wantEnd(pinned, "")
		f.wantEnd(renewed, "")
		time.Sleep(time.Second)
		f.wantEnd(pinned, lease.MaxAge)
		f.wantEnd(renewed, lease.MaxAge)
	}, func(config *sessions.Config) { config.MaxAge = maxAge })
}

func TestEventsTellALeasesLifeInOrder(t *testing.T) {
	events := &sessions.Events{}
	run(t, 1, func(t *testing.T, f *fixture) {
		heard := make(chan string, 9)
		cancel := events.Subscribe(func(event sessions.Event) { heard <- event.Lease.Spec.Tenant + " " + string(event.Kind) })
		l := f.start(of("web")).granted()
		f.start(sessions.Request{Tenant: "shop", MaxWait: new(time.Duration(0))})
		l.Release()
		synctest.Wait()
		cancel()
		f.start(of("unheard"))
		close(heard)
		var got []string
		for event := range heard {
			got = append(got, event)
		}
		if want := []string{"web granted", "shop refused", "web ended", "web disposed"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}, func(config *sessions.Config) { config.Events = events })
}
