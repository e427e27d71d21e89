package sessions

import (
	"cmp"
	"math"
	"slices"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Policy is what a tenant may do.
type Policy struct {
	Quota    int // how many leases may hold capacity at once; 0 sets no limit
	NoBorrow bool
}

// tenant is one tenant's share of the Manager, whose mu guards it.
type tenant struct {
	Policy
	name    string
	metrics *metrics.Tenant

	line                    line
	opening, active, ending int
	jobs                    map[string]jobLoad
	idleSlots               int
	served                  uint64 // the Manager's serial when it was last admitted
}

func (t *tenant) used() int { return t.opening + t.active + t.ending }

// share is what it holds, in leases and in slots.
func (t *tenant) share() int { return t.used() + t.idleSlots }

// room is what is left of its quota.
func (t *tenant) room() int { return cmp.Or(t.Quota, math.MaxInt) - t.share() }

// servable is how many of its waiting claims its quota allows now.
func (t *tenant) servable() int { return min(len(t.line), max(0, t.room())) }

func (t *tenant) awaitsSlots() bool {
	return slices.ContainsFunc(t.line, func(c *claim) bool { return c.wanted > 0 })
}

func (t *tenant) publish() {
	t.metrics.SetLoad(metrics.Load{
		Quota: t.Quota, Opening: t.opening, Active: t.active, Ending: t.ending, Queued: len(t.line), IdleSlots: t.idleSlots,
	})
}

// tenant never forgets one. Names come from the operator's file, not from callers.
func (m *Manager) tenant(name string) *tenant {
	if m.tenants[name] == nil {
		m.tenants[name] = &tenant{name: name, jobs: map[string]jobLoad{}, metrics: m.metrics.Tenant(name)}
	}
	return m.tenants[name]
}

// SetPolicies says what the named tenants may do from now on. It ends no lease. A tenant that was never named has no
// limits.
func (m *Manager) SetPolicies(policies map[string]Policy) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, policy := range policies {
		t := m.tenant(name)
		t.Policy = policy
		for _, c := range slices.Clone(t.line) {
			if err := m.check(t, c.spec.Options, c.wanted); err != nil {
				m.queue.remove(c)
				m.refuse(c, err)
			}
		}
		t.publish()
	}
	m.nudge()
}

// Policy is what a tenant may do now.
func (m *Manager) Policy(tenant string) Policy {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tenant(tenant).Policy
}

func (m *Manager) check(t *tenant, options lease.Options, slots int) error {
	if options.Borrow && t.NoBorrow {
		return refuse.NotAllowed.Errorf("the tenant %s may not borrow: that takes `borrow: true` in the tokens file", t.name)
	}
	return m.checkSlots(t, slots)
}

// TenantStatus is one tenant's load.
type TenantStatus struct {
	Name                  string
	Quota, Leases, Queued int
}

// Tenants reports each tenant's load now, by name.
func (m *Manager) Tenants() (all []TenantStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tenants {
		all = append(all, TenantStatus{t.name, t.Quota, t.used(), len(t.line)})
	}
	slices.SortFunc(all, func(a, b TenantStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
