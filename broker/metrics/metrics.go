// Package metrics holds the broker's Prometheus collectors. No label ever holds a lease id, a URL or a client's text.
package metrics

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/browserbroker/browserbroker/internal/sys/version"
)

// The values of the labels file and kind.
const (
	TokensFile       = "tokens"
	TLSFiles         = "tls"
	ForwardedAcquire = "acquire"
	ForwardedLease   = "lease"
)

// Metrics are the broker's collectors. New says what each means.
type Metrics struct {
	Capacity, Draining, CertificateExpiry, Relayed, BrowserMemory, Throttled  prometheus.Gauge
	DisposalFailures, ConnectFailures, Retirements, RefusedCommands, DiskFull prometheus.Counter

	ReloadFailed, Peers, Browsers                                   *prometheus.GaugeVec
	Denied, Forwarded, Connects, Losses, BrowserCPU, ContextsClosed *prometheus.CounterVec
	Disposal                                                        prometheus.Observer
	ToBrowser, ToClient                                             Traffic

	factory factory
	tenants tenantVectors
}

// Traffic is the CDP messages of one direction.
type Traffic struct{ messages, bytes prometheus.Counter }

// Count adds a message.
func (t Traffic) Count(message []byte) {
	t.messages.Inc()
	t.bytes.Add(float64(len(message)))
}

// New registers the broker's collectors, and those of the Go runtime and the process.
func New(registry prometheus.Registerer) *Metrics {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f := factory{promauto.With(registry)}
	build := f.gauges("build_info", "Always 1; the label is the broker's version.", "version")
	build.WithLabelValues(version.String()).Set(1)
	messages := f.counters("cdp_messages_total", "CDP messages passed on.", "direction")
	bytes := f.counters("cdp_bytes_total", "Size of the CDP messages passed on.", "direction")
	backends := []string{"launch", "cdp", "playwright", "extension"}
	return &Metrics{
		factory: f,
		tenants: newTenantVectors(f),

		Capacity:         f.gauge("max_leases", "How many leases the broker serves at once."),
		Draining:         f.gauge("draining", "1 while the broker takes no new leases and waits for running ones."),
		DisposalFailures: f.counter("lease_disposal_failures_total", "Attempts to dispose of a lease that failed."),
		Disposal:         f.seconds("lease_disposal_seconds", "Time from a lease's end until it is gone.").WithLabelValues(),
		Throttled:        f.gauge("leases_throttled", "Leases that are held to their share of the CPU."),
		DiskFull:         f.counter("disk_full_total", "Uploads and downloads that failed for a full staging disk."),

		Browsers:        f.gauges("browsers_connected", "Browsers that are connected.", "backend", backends...),
		Connects:        f.counters("browser_connects_total", "Connections made to browsers.", "backend", backends...),
		Losses:          f.counters("browser_losses_total", "Browsers that crashed or were cut off.", "backend", backends...),
		ConnectFailures: f.counter("browser_connect_failures_total", "Failed attempts to launch or reach a browser."),
		BrowserMemory:   f.gauge("browser_memory_bytes", "Private resident memory of all launched browsers' processes."),
		Retirements:     f.counter("browser_retirements_total", "Launched browsers replaced for age, use, size or a fault."),
		BrowserCPU:      f.counters("browser_cpu_seconds_total", "CPU time of a tenant's launched browsers.", tenantLabel),

		ToBrowser: Traffic{messages.WithLabelValues("to_browser"), bytes.WithLabelValues("to_browser")},
		ToClient:  Traffic{messages.WithLabelValues("to_client"), bytes.WithLabelValues("to_client")},
		ContextsClosed: f.counters("contexts_closed_total", "Contexts that clients closed: recycled, or else why not.",
			"outcome", "recycled"),
		RefusedCommands: f.counter("cdp_commands_refused_total", "CDP commands that the broker refused."),

		Denied: f.counters("access_denied_total", "Requests refused for their credentials.",
			"reason", "unauthenticated", "not_allowed"),
		ReloadFailed:      f.gauges("reload_failed", "1 while a file's last edit is bad.", "file", TokensFile, TLSFiles),
		CertificateExpiry: f.gauge("tls_certificate_expiry_timestamp_seconds", "When the broker's certificate ends, or 0."),
		Peers:             f.gauges("peers", "The other replicas of the fleet.", "state", "reachable", "unreachable"),
		Forwarded: f.counters("forwarded_total", "Requests passed to another replica.",
			"kind", ForwardedAcquire, ForwardedLease),
		Relayed: f.gauge("relayed_streams", "Streams and WebSockets that are being relayed to another replica."),
	}
}

// WatchDisks reports the room in folders, by what they are for, at each scrape.
func (m *Metrics) WatchDisks(folders map[string]string, available func(dir string) (int64, bool)) {
	for name, dir := range folders {
		m.factory.auto.NewGaugeFunc(prometheus.GaugeOpts{
			Name: prefix + "disk_available_bytes", Help: "Room in a folder that the broker writes to.",
			ConstLabels: prometheus.Labels{"folder": name},
		}, func() float64 {
			if bytes, known := available(dir); known {
				return float64(bytes)
			}
			return math.NaN()
		})
	}
}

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

func (f factory) seconds(name, help string, labels ...string) *prometheus.HistogramVec {
	buckets := []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 900, 3600}
	return f.auto.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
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
