package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Launched records the health of launched browsers.
type Launched struct {
	memory      prometheus.Gauge
	retirements prometheus.Counter
}

// NewLaunched registers the collectors.
func NewLaunched(registry prometheus.Registerer) *Launched {
	f := factory{promauto.With(registry)}
	return &Launched{
		memory:      f.gauge("browser_memory_bytes", "Private resident memory of all launched browsers' processes."),
		retirements: f.counter("browser_retirements_total", "Launched browsers that were replaced for age, use or size."),
	}
}

// AddMemory records that the browsers have grown or shrunk.
func (l *Launched) AddMemory(bytes int64) { l.memory.Add(float64(bytes)) }

// BrowserRetired counts a retirement.
func (l *Launched) BrowserRetired() { l.retirements.Inc() }
