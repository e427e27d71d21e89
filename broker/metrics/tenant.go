package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const tenantLabel = "tenant"

type tenantVectors struct {
	idleSlots               *prometheus.GaugeVec
	quota, queued, leases   *prometheus.GaugeVec
	granted, refused, ended *prometheus.CounterVec
	wait, held              *prometheus.HistogramVec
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
	idleSlots                              prometheus.Gauge
	quota, queued, opening, active, ending prometheus.Gauge
	granted                                prometheus.Counter
	refused, ended                         *prometheus.CounterVec
	wait, held                             prometheus.Observer
}

// Tenant starts a tenant's series at zero. The name must be the operator's, not a client's.
func (m *Metrics) Tenant(name string) *Tenant {
	v, labels := m.tenants, prometheus.Labels{tenantLabel: name}
	t := &Tenant{
		quota: v.quota.With(labels), queued: v.queued.With(labels), opening: v.leases.WithLabelValues(name, "opening"),
		active: v.leases.WithLabelValues(name, "active"), ending: v.leases.WithLabelValues(name, "ending"),
		granted: v.granted.With(labels), refused: v.refused.MustCurryWith(labels), ended: v.ended.MustCurryWith(labels),
		idleSlots: v.idleSlots.With(labels), wait: v.wait.With(labels), held: v.held.With(labels),
	}
	for cause, status := range refuse.Statuses {
		if status.Acquire {
			t.refused.WithLabelValues(cause.Label())
		}
	}
	for _, reason := range lease.Reasons {
		t.ended.WithLabelValues(string(reason))
	}
	return t
}

// Load counts a tenant's leases by state, and its waiting workers.
type Load struct{ Quota, Opening, Active, Ending, Queued, IdleSlots int }

// SetLoad records what the tenant has now.
func (t *Tenant) SetLoad(load Load) {
	t.quota.Set(float64(load.Quota))
	t.opening.Set(float64(load.Opening))
	t.active.Set(float64(load.Active))
	t.ending.Set(float64(load.Ending))
	t.idleSlots.Set(float64(load.IdleSlots))
	t.queued.Set(float64(load.Queued))
}

// LeaseGranted counts a grant, and how long its worker waited.
func (t *Tenant) LeaseGranted(waited time.Duration) {
	t.granted.Inc()
	t.wait.Observe(waited.Seconds())
}

// AcquireRefused counts a request that got err and no lease.
func (t *Tenant) AcquireRefused(err error) {
	t.refused.WithLabelValues(refuse.CauseOf(err).Label()).Inc()
}

// LeaseEnded counts an end, and how long the lease was held.
func (t *Tenant) LeaseEnded(reason lease.Reason, held time.Duration) {
	t.ended.WithLabelValues(string(reason)).Inc()
	t.held.Observe(held.Seconds())
}
