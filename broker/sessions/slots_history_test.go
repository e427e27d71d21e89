package sessions_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
)

const slotsCapacity = 6

// want is a request for a job's slots, or for a lease, and what has come of it.
type want struct {
	tenant, job string
	slots       int
	cancel      func()
	answer      chan sessions.Grant
	sessions.Grant
}

func (w *want) isGranted() bool { return w.Lease != nil || w.Slots != nil }

// slotsHistory has jobs and leases of tenants whose quotas change. Nothing ever sends a command.
type slotsHistory struct {
	*fixture
	random *rand.Rand
	quotas map[string]int
	wants  []*want
	passed int // how often a holder's idleness has been put to the test
}

func TestRandomHistoriesWithSlotsAndQuotas(t *testing.T) {
	passed := 0
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			run(t, slotsCapacity, func(_ *testing.T, f *fixture) {
				h := &slotsHistory{fixture: f, random: rand.New(rand.NewPCG(seed, 0)), quotas: map[string]int{}}
				for step := range 200 {
					before := h.shares()
					rested := h.act(step)
					h.collect()
					h.check(before, rested)
				}
				passed += h.passed
				for _, w := range h.wants {
					w.cancel()
				}
			}, func(c *sessions.Config) { c.MaxWait, c.MaxQueue = 100*time.Hour, 1000 })
		})
	}
	if passed == 0 {
		t.Error("no job ever waited for idle holders")
	}
}

// act reports whether it has let so much time pass that all holders are idle.
func (h *slotsHistory) act(step int) (rested bool) {
	tenant := []string{"web", "shop", "docs"}[h.random.IntN(3)]
	var other *want
	if len(h.wants) > 0 {
		other = h.wants[h.random.IntN(len(h.wants))]
	}
	switch n := h.random.IntN(100); {
	case n < 15:
		h.ask(&want{tenant: tenant, job: fmt.Sprint("job", step), slots: 1 + h.random.IntN(slotsCapacity)})
	case n < 27:
		h.ask(&want{tenant: tenant})
	case n < 45 && other != nil && other.Slots != nil:
		h.ask(&want{tenant: other.tenant, job: other.job})
	case n < 82 && other != nil:
		h.end(other)
	case n < 92:
		h.quotas[tenant] = h.random.IntN(slotsCapacity)
		h.SetPolicies(map[string]sessions.Policy{tenant: {Quota: h.quotas[tenant]}})
	default:
		time.Sleep(30 * time.Minute)
		return true
	}
	return false
}

func (h *slotsHistory) ask(w *want) {
	ctx, cancel := context.WithCancel(h.t.Context())
	w.cancel, w.answer = cancel, make(chan sessions.Grant, 1)
	h.wants = append(h.wants, w)
	go func() {
		request := sessions.Request{Tenant: w.tenant, Slots: w.slots, Pinned: true, Options: lease.Options{JobID: w.job}}
		grant, _ := h.Acquire(ctx, request, nil) // a refusal grants nothing
		w.answer <- grant
	}()
}

func (h *slotsHistory) end(w *want) {
	w.cancel()
	if w.Lease != nil {
		w.Lease.Release()
	} else if w.Slots != nil {
		w.Slots.Release()
	}
	h.wants = slices.DeleteFunc(h.wants, func(other *want) bool { return other == w })
}

func (h *slotsHistory) collect() {
	synctest.Wait()
	h.wants = slices.DeleteFunc(h.wants, func(w *want) bool {
		if len(w.answer) == 0 {
			return false
		}
		w.Grant = <-w.answer
		return !w.isGranted()
	})
}

// idleSlots is by job.
func (h *slotsHistory) idleSlots() map[string]int {
	idle := map[string]int{}
	for _, w := range h.wants {
		if w.Slots != nil {
			idle[w.job] += w.slots
		} else if w.Lease != nil {
			idle[w.job]--
		}
	}
	return idle
}

// shares is what each tenant holds in leases and idle slots, and under "" what all do.
func (h *slotsHistory) shares() map[string]int {
	shares, idle := map[string]int{}, h.idleSlots()
	for _, w := range h.wants {
		held := 0
		if w.Lease != nil {
			held = 1
		} else if w.Slots != nil {
			held = max(0, idle[w.job])
		}
		shares[w.tenant] += held
		shares[""] += held
	}
	return shares
}

func (h *slotsHistory) check(before map[string]int, rested bool) {
	shares, idle, status := h.shares(), h.idleSlots(), h.Status()
	if status.Leases+status.IdleSlots != shares[""] || shares[""] > slotsCapacity {
		h.t.Fatalf("the broker says %+v, and its users hold %v", status, shares)
	}
	room := func(tenant string) int { return cmp.Or(h.quotas[tenant], math.MaxInt) - shares[tenant] }
	for tenant := range h.quotas {
		if room(tenant) < 0 && shares[tenant] > before[tenant] {
			h.t.Fatalf("%s has grown to %d, past its quota of %d", tenant, shares[tenant], h.quotas[tenant])
		}
	}
	waiting := slices.DeleteFunc(slices.Clone(h.wants), (*want).isGranted)
	for _, w := range waiting {
		if w.slots == 0 && idle[w.job] > 0 && room(w.tenant) >= 0 {
			h.t.Fatalf("a lease of %s waits beside the job's idle slot", w.job)
		}
		// Only a job that its quota allows may hold up another tenant, and none may while all holders are idle.
		holdsUp := func(job *want) bool {
			return job != w && job.slots > 0 && !rested && (job.tenant == w.tenant || job.slots <= room(job.tenant))
		}
		fits := max(1, w.slots) <= min(slotsCapacity-shares[""], room(w.tenant))
		if fits && !slices.ContainsFunc(waiting, holdsUp) {
			h.t.Fatalf("%+v waits although it fits beside %v, with the quotas %v", w, shares, h.quotas)
		}
		if rested && w.slots > 0 && shares[""] > before[""] {
			h.passed++
		}
	}
}
