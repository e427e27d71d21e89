package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const prefix = "browserbroker_"

// factory registers collectors under the broker's prefix. The given values of a label start at zero, so that a rate
// sees their first increase.
type factory struct{ auto promauto.Factory }

func (f factory) gauge(name, help string) prometheus.Gauge {
	return f.auto.NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
}

func (f factory) counter(name, help string) prometheus.Counter {
	return f.auto.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
}

func (f factory) seconds(name, help string) prometheus.Histogram {
	return f.auto.NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: secondsBuckets})
}

func (f factory) gauges(name, help, label string, values ...string) *prometheus.GaugeVec {
	vec := f.auto.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, []string{label})
	for _, value := range values {
		vec.WithLabelValues(value)
	}
	return vec
}

func (f factory) counters(name, help, label string, values ...string) *prometheus.CounterVec {
	vec := f.auto.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{label})
	for _, value := range values {
		vec.WithLabelValues(value)
	}
	return vec
}
