package sessions

import (
	"cmp"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Slots is capacity that is set aside for one job. Its leases use it in turn, and never wait for anybody else's.
type Slots struct {
	manager *Manager
	tenant  *tenant
	job     string
	name    string // for people
	count   int
	since   time.Time
	active  time.Time // when a lease of the job last began or ended; guarded by the Manager's mu
}

// jobLoad is what one job has of a Manager.
type jobLoad struct {
	slots  *Slots // nil unless it runs here
	leases int    // opening, active or ending
}

// idle counts the slots that no lease uses.
func (j jobLoad) idle() int {
	if j.slots == nil {
		return 0
	}
	return max(0, j.slots.count-j.leases)
}

// changeJob keeps the sums of idle slots right.
func (m *Manager) changeJob(t *tenant, id string, change func(*jobLoad)) {
	if id == "" {
		return
	}
	load := t.jobs[id]
	before := load.idle()
	change(&load)
	if load.slots != nil {
		load.slots.active = time.Now()
	}
	t.idleSlots += load.idle() - before
	m.idleSlots += load.idle() - before
	t.publish()
	t.jobs[id] = load
	if load == (jobLoad{}) {
		delete(t.jobs, id)
	}
}

func (m *Manager) countLease(t *tenant, job string, by int) {
	m.changeJob(t, job, func(load *jobLoad) { load.leases += by })
}

// setAside replaces any slots that the job has.
func (m *Manager) setAside(t *tenant, job lease.Options, count int) *Slots {
	name := cmp.Or(job.Labels["job"], job.Labels["worker"])
	slots := &Slots{manager: m, tenant: t, job: job.JobID, name: name, count: count, since: time.Now()}
	m.changeJob(t, job.JobID, func(load *jobLoad) { load.slots = slots })
	return slots
}

// Restore gives a job that is already running its slots again, ahead of the queue. If they have been given away, it
// gets the next that are free. Its tenant's quota still holds, or jobs that had left could come back and set aside
// everything.
func (m *Manager) Restore(tenant string, job lease.Options, count int) *Slots {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.nudge()
	t := m.tenant(tenant)
	own := t.jobs[job.JobID].leases + t.jobs[job.JobID].idle()
	return m.setAside(t, job, max(0, min(count, t.room()+own)))
}

// Release frees the slots. The job's leases go on. It can be called twice.
func (s *Slots) Release() {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	s.release()
}

func (s *Slots) release() {
	s.manager.changeJob(s.tenant, s.job, func(load *jobLoad) {
		if load.slots == s {
			load.slots = nil
		}
	})
	s.manager.nudge()
}

// SlotHolder is a job that has slots.
type SlotHolder struct {
	Tenant, JobID, Name string
	Slots, Idle         int
}

// SlotHolders lists them, those with the most idle slots first.
func (m *Manager) SlotHolders() (all []SlotHolder) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tenants {
		for id, load := range t.jobs {
			if load.slots != nil {
				all = append(all, SlotHolder{t.name, id, load.slots.name, load.slots.count, load.idle()})
			}
		}
	}
	slices.SortFunc(all, func(a, b SlotHolder) int { return cmp.Or(b.Idle-a.Idle, cmp.Compare(a.JobID, b.JobID)) })
	return all
}

// Obstacle says why a request waits, if it does so here.
func (m *Manager) Obstacle(tenant, requestID string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.requests[requestKey{tenant, requestID}]; c != nil && !wait.IsOver(c.settled) {
		return m.obstacle(c)
	}
	return ""
}

// checkSlots refuses more than could ever be free.
func (m *Manager) checkSlots(t *tenant, count int) error {
	switch {
	case t.Quota > 0 && count > t.Quota:
		return refuse.Invalid.Errorf("the job needs %d slots, and the tenant %s has a quota of %d: "+
			"run fewer workers, with a smaller --slots", count, t.name, t.Quota)
	case count > m.config.MaxLeases:
		return refuse.Invalid.Errorf("the job needs %d slots, and a broker serves %d leases at once (--max-leases): "+
			"run fewer workers, with a smaller --slots", count, m.config.MaxLeases)
	}
	return nil
}
