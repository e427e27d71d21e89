package sessions

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// A job that waits for its slots holds up the queue, so that small jobs cannot starve it. That is of no use while it
// needs capacity that an idle holder has, such as an agent's server, which may never end. The job is then stalled:
// others pass it, until that holder ends or goes to work.

const (
	stallCheck = time.Second
	// idleAfter is when a holder that came before the job counts as idle.
	idleAfter = 10 * time.Second
	// passerIdleAfter is longer, or jobs that each begin with a build could pass one after another for ever.
	passerIdleAfter = time.Minute
)

// holder is a job with slots, with its leases, or any other lease.
type holder struct {
	tenant        *tenant
	size          int
	since, active time.Time
}

func (h holder) isIdleFor(c *claim) bool {
	if h.since.After(c.arrived) {
		return time.Since(h.active) >= passerIdleAfter
	}
	return time.Since(h.active) >= idleAfter
}

// markStalled is for dispatch alone. It reports whether any job waits.
func (m *Manager) markStalled() bool {
	m.mu.Lock()
	jobsWait := slices.ContainsFunc(m.queue.tenants, (*tenant).awaitsSlots)
	var leases []*Lease
	if jobsWait {
		leases = slices.Collect(maps.Values(m.leases))
	}
	m.mu.Unlock()
	if !jobsWait {
		return false
	}
	for _, l := range leases {
		if commands := l.scope.Usage().Commands; commands != l.commands || l.End() != nil {
			l.commands, l.active = commands, time.Now()
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	holders := m.holders()
	for _, t := range m.queue.tenants {
		for _, c := range t.line {
			c.stalled = c.wanted > 0 && c.need() > m.attainable(c, holders)
		}
	}
	return true
}

func (m *Manager) holders() (all []*holder) {
	jobs := map[*Slots]*holder{}
	for _, t := range m.tenants {
		for _, load := range t.jobs {
			if s := load.slots; s != nil {
				jobs[s] = &holder{t, load.leases + load.idle(), s.since, s.active}
				all = append(all, jobs[s])
			}
		}
	}
	for _, l := range m.leases {
		t, active := m.tenants[l.spec.Tenant], cmp.Or(l.active, l.listed)
		if job := jobs[t.jobs[l.spec.Options.JobID].slots]; job == nil {
			all = append(all, &holder{t, 1, l.listed, active})
		} else if active.After(job.active) {
			job.active = active
		}
	}
	return all
}

// attainable is what a claim could have if all holders ended that are not idle.
func (m *Manager) attainable(c *claim, holders []*holder) int {
	capacity, quota := m.config.MaxLeases, cmp.Or(c.tenant.Quota, math.MaxInt)
	for _, h := range holders {
		if !h.isIdleFor(c) {
			continue
		}
		capacity -= h.size
		if h.tenant == c.tenant {
			quota -= h.size
		}
	}
	return min(capacity, quota)
}
