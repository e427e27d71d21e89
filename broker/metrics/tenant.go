package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const tenantLabel = "tenant"

type tenantVectors struct {
	quota, queued, leases, idleSlots *prometheus.GaugeVec
	granted, refused, ended          *prometheus.CounterVec
	wait, held                       *prometheus.HistogramVec
}

func newTenantVectors(f factory) tenantVectors {
	byReason := func(name, help string) *prometheus.CounterVec {
		return f.auto.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{tenantLabel, "reason"})
	}
	return tenantVectors{
		quota:  f.gauges("tenant_quota", "How many leases a tenant may have at once, or 0 for no limit.", tenantLabel),
		queued: f.gauges("queued_workers", "Workers that wait for a lease.", tenantLabel),
		leases: f.auto.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + "leases", Help: "Leases that hold capacity."},
			[]string{tenantLabel, "state"}),
		idleSlots: f.gauges("idle_slots", "Slots that are set aside for jobs, and that no lease uses.", tenantLabel),
		granted:   f.counters("leases_granted_total", "Leases granted.", tenantLabel),
		refused:   byReason("acquires_refused_total", "Requests for a lease that got none."),
		ended:     byReason("leases_ended_total", "Leases ended."),
		wait:      f.seconds("lease_wait_seconds", "Time from a request to its grant.", tenantLabel),
		held:      f.seconds("lease_duration_seconds", "Time from a lease's grant to its end.", tenantLabel),
	}
}

// Tenant records one tenant's leases.
type Tenant struct {
	tenantVectors
	name string
}

// Tenant starts a tenant's series at zero. The name must be the operator's, not a client's.
func (m *Metrics) Tenant(name string) *Tenant {
	t := &Tenant{m.tenants, name}
	t.SetLoad(Load{})
	t.granted.WithLabelValues(name)
	t.wait.WithLabelValues(name)
	t.held.WithLabelValues(name)
	for cause, status := range refuse.Statuses {
		if status.Acquire {
			t.refused.WithLabelValues(name, cause.Label())
		}
	}
	for _, reason := range lease.Reasons {
		t.ended.WithLabelValues(name, string(reason))
	}
	return t
}

// Load counts a tenant's leases by state, and its waiting workers.
type Load struct{ Quota, Opening, Active, Ending, Queued, IdleSlots int }

// SetLoad records what the tenant has now.
func (t *Tenant) SetLoad(load Load) {
	t.quota.WithLabelValues(t.name).Set(float64(load.Quota))
	t.idleSlots.WithLabelValues(t.name).Set(float64(load.IdleSlots))
	t.queued.WithLabelValues(t.name).Set(float64(load.Queued))
	t.leases.WithLabelValues(t.name, "opening").Set(float64(load.Opening))
	t.leases.WithLabelValues(t.name, "active").Set(float64(load.Active))
	t.leases.WithLabelValues(t.name, "ending").Set(float64(load.Ending))
}

// LeaseGranted counts a grant, and how long its worker waited.
func (t *Tenant) LeaseGranted(waited time.Duration) {
	t.granted.WithLabelValues(t.name).Inc()
	t.wait.WithLabelValues(t.name).Observe(waited.Seconds())
}

// AcquireRefused counts a request that got err and no lease.
func (t *Tenant) AcquireRefused(err error) {
	t.refused.WithLabelValues(t.name, refuse.CauseOf(err).Label()).Inc()
}

// LeaseEnded counts an end, and how long the lease was held.
func (t *Tenant) LeaseEnded(reason lease.Reason, held time.Duration) {
	t.ended.WithLabelValues(t.name, string(reason)).Inc()
	t.held.WithLabelValues(t.name).Observe(held.Seconds())
}
