package sessions

import (
	"time"

	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Slots is capacity that is set aside for one job. Its leases use it in turn, and never wait for anybody else's.
type Slots struct {
	manager *Manager
	tenant  *tenant
	job     string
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
	t.jobs[id] = load
	if load == (jobLoad{}) {
		delete(t.jobs, id)
	}
}

func (m *Manager) countLease(t *tenant, job string, by int) {
	m.changeJob(t, job, func(load *jobLoad) { load.leases += by })
}

// setAside replaces any slots that the job has.
func (m *Manager) setAside(t *tenant, job string, count int) *Slots {
	slots := &Slots{manager: m, tenant: t, job: job, count: count, since: time.Now()}
	m.changeJob(t, job, func(load *jobLoad) { load.slots = slots })
	return slots
}

// Restore gives a job that is already running its slots again, ahead of the queue. If they have been given away, it gets
// the next that are free. Its tenant's quota still holds, or jobs that had left could come back and set aside everything.
func (m *Manager) Restore(tenant, job string, count int) *Slots {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.nudge()
	t := m.tenant(tenant)
	own := t.jobs[job].leases + t.jobs[job].idle()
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

// checkSlots refuses more than could ever be free.
func (m *Manager) checkSlots(t *tenant, count int) error {
	switch {
	case t.Quota > 0 && count > t.Quota:
		return refuse.Invalid.Errorf("the job needs %d slots, and the tenant %s has a quota of %d: run fewer workers, with a smaller --slots",
			count, t.name, t.Quota)
	case count > m.config.MaxLeases:
		return refuse.Invalid.Errorf("the job needs %d slots, and a broker serves %d leases at once (--max-leases): "+
			"run fewer workers, with a smaller --slots", count, m.config.MaxLeases)
	}
	return nil
}
