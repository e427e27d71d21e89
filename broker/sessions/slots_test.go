package sessions_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// job is a request for slots, which the test expects to wait or to start.
type job struct {
	t     *testing.T
	id    string
	grant chan *sessions.Slots
}

func (f *fixture) job(tenant, id string, slots int) job {
	j := job{f.t, id, make(chan *sessions.Slots, 1)}
	go func() {
		grant, _ := f.Acquire(f.t.Context(),
			sessions.Request{Tenant: tenant, Slots: slots, Options: lease.Options{JobID: id}}, nil)
		j.grant <- grant.Slots
	}()
	synctest.Wait()
	return j
}

func (j job) waits() job {
	j.t.Helper()
	if synctest.Wait(); len(j.grant) > 0 {
		j.t.Fatalf("the job %s no longer waits", j.id)
	}
	return j
}

func (j job) started() *sessions.Slots {
	j.t.Helper()
	if synctest.Wait(); len(j.grant) == 0 {
		j.t.Fatalf("the job %s still waits", j.id)
	}
	slots := <-j.grant
	if slots == nil {
		j.t.Fatalf("the job %s was refused", j.id)
	}
	return slots
}

func (f *fixture) leaseOf(tenant, job string) *worker {
	return f.start(sessions.Request{Tenant: tenant, Pinned: true, Options: lease.Options{JobID: job}})
}

func (w *worker) stillWaits() *worker {
	w.t.Helper()
	if synctest.Wait(); w.finished() {
		w.t.Fatalf("the worker no longer waits: %v", w.err)
	}
	return w
}

func TestSlotsServeOnlyTheirJob(t *testing.T) {
	run(t, 2, func(t *testing.T, f *fixture) {
		slots := f.job("", "a", 2).started()
		other := f.leaseOf("", "").stillWaits()
		first := f.leaseOf("", "a").granted()
		f.leaseOf("", "a").granted()
		first.Release()
		other.stillWaits()
		f.leaseOf("", "a").granted().Release()
		slots.Release()
		other.granted()
		if status := f.Status(); status.Leases != 2 || status.IdleSlots != 0 {
			t.Errorf("got %+v", status)
		}
	})
}

func TestALargeJobDoesNotStarve(t *testing.T) {
	run(t, 4, func(_ *testing.T, f *fixture) {
		f.leaseOf("web", "").granted()
		small := f.job("shop", "small", 1).started()
		large := f.job("web", "large", 3).waits()
		later, plain := f.job("shop", "later", 1).waits(), f.leaseOf("other", "").stillWaits()
		// The running job can still finish, even if it needs more than it said.
		one, two := f.leaseOf("shop", "small").granted(), f.leaseOf("shop", "small").granted()
		one.Release()
		two.Release()
		small.Release()
		slots := large.started()
		later.waits()
		slots.Release()
		later.started()
		plain.granted()
	})
}

func TestAJobThatGivesUpHoldsNobodyUp(t *testing.T) {
	run(t, 2, func(_ *testing.T, f *fixture) {
		f.hold()
		large := f.start(sessions.Request{Slots: 2, MaxWait: new(time.Second), Options: lease.Options{JobID: "large"}})
		behind := f.leaseOf("", "").stillWaits()
		time.Sleep(time.Second)
		large.refused(refuse.WaitLimit)
		behind.granted()
	})
}

func TestAJobWhoseQuotaShrinksHoldsUpOnlyItsTenant(t *testing.T) {
	run(t, 4, func(_ *testing.T, f *fixture) {
		f.leaseOf("web", "").granted()
		f.leaseOf("shop", "").granted()
		f.job("web", "large", 3).waits()
		other := f.leaseOf("other", "").stillWaits()
		f.SetPolicies(map[string]sessions.Policy{"web": {Quota: 3}})
		other.granted()
	})
}

func TestAJobThatWaitsForAnIdleOneIsPassedAndDoesNotStarve(t *testing.T) {
	run(t, 8, func(_ *testing.T, f *fixture) {
		idle := f.job("agents", "idle", 1).started()
		time.Sleep(time.Hour)
		large := f.job("web", "large", 8).waits()
		time.Sleep(time.Second)
		small := f.job("web", "small", 2).started()
		idle.Release()
		time.Sleep(20 * time.Second) // in which the small job builds, and takes no lease
		later := f.job("shop", "later", 1).waits()
		small.Release()
		large.started().Release()
		later.started()
	})
}

func TestAJobThatWaitsForABusyLeaseIsNotPassed(t *testing.T) {
	run(t, 2, func(_ *testing.T, f *fixture) {
		busy := f.browsers.Scope(f.leaseOf("web", "").granted().ID())
		f.job("web", "large", 2).waits()
		later := f.leaseOf("shop", "")
		for range 8 {
			busy.Commands.Add(1)
			time.Sleep(5 * time.Second)
		}
		later.stillWaits()
		time.Sleep(10 * time.Second)
		later.granted()
	}, func(c *sessions.Config) { c.MaxWait = time.Hour })
}

func TestSlotsCountTowardsAQuota(t *testing.T) {
	run(t, 8, func(_ *testing.T, f *fixture) {
		f.SetPolicies(map[string]sessions.Policy{"web": {Quota: 3}})
		f.start(sessions.Request{Tenant: "web", Slots: 4, Options: lease.Options{JobID: "never"}}).refused(refuse.Invalid)
		f.start(sessions.Request{Tenant: "shop", Slots: 9, Options: lease.Options{JobID: "never"}}).refused(refuse.Invalid)
		first := f.job("web", "first", 2).started()
		second, small := f.job("web", "second", 2).waits(), f.job("web", "small", 1).waits()
		f.job("shop", "free", 2).started()
		f.leaseOf("shop", "first").granted() // another tenant's job of that id is another job
		first.Release()
		second.started()
		small.started()
		before := f.Status().IdleSlots
		f.Restore("web", lease.Options{JobID: "first"}, 2)
		f.Restore("web", lease.Options{JobID: "second"}, 2)
		if after := f.Status().IdleSlots; after != before {
			t.Errorf("jobs that came back took the idle slots from %d to %d", before, after)
		}
	})
}

func TestARestoredJobGetsTheNextFreeCapacity(t *testing.T) {
	run(t, 1, func(_ *testing.T, f *fixture) {
		held, earlier := f.hold(), f.leaseOf("", "").stillWaits()
		replaced, slots := f.Restore("", lease.Options{JobID: "back"}, 1), f.Restore("", lease.Options{JobID: "back"}, 1)
		replaced.Release()
		own := f.leaseOf("", "back").stillWaits()
		held.Release()
		own.granted().Release()
		earlier.stillWaits()
		slots.Release()
		earlier.granted()
	})
}
