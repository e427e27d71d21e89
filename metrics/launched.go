package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Launched records the health of launched browsers.
type Launched struct {
	memory      prometheus.Gauge
	retirements prometheus.Counter
	cpu         *prometheus.CounterVec
	throttled   prometheus.Gauge
}

// NewLaunched registers the collectors.
func NewLaunched(registry prometheus.Registerer) *Launched {
	f := factory{promauto.With(registry)}
	return &Launched{
		memory:      f.gauge("browser_memory_bytes", "Private resident memory of all launched browsers' processes."),
		retirements: f.counter("browser_retirements_total", "Launched browsers that were replaced for age, use, size or a fault."),
		cpu:         f.counters("browser_cpu_seconds_total", "CPU time of the launched browsers that served a tenant.", tenantLabel),
		throttled:   f.gauge("leases_throttled", "Leases that are held to their share of the CPU."),
	}
}

// AddMemory records that the browsers have grown or shrunk.
func (l *Launched) AddMemory(bytes int64) { l.memory.Add(float64(bytes)) }

// AddCPU records what a tenant's browser has taken.
func (l *Launched) AddCPU(tenant string, cpu time.Duration) {
	l.cpu.WithLabelValues(tenant).Add(cpu.Seconds())
}

// SetThrottled records how many leases are held to their share.
func (l *Launched) SetThrottled(leases int) { l.throttled.Set(float64(leases)) }

// BrowserRetired counts a retirement.
func (l *Launched) BrowserRetired() { l.retirements.Inc() }
