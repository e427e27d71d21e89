// Package metrics holds the broker's Prometheus collectors. No label ever holds a lease id, a URL or a client's text.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/browserbroker/browserbroker/internal/sys/version"
)

var (
	backends       = []string{"launch", "cdp", "playwright", "extension"}
	secondsBuckets = []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 900, 3600}
)

// Metrics records what the broker does. Its methods are safe for concurrent use.
type Metrics struct {
	capacity, draining prometheus.Gauge
	disposalFailures   prometheus.Counter
	disposal           prometheus.Histogram
	tenants            tenantVectors

	denied, forwarded   *prometheus.CounterVec
	reloadFailed, peers *prometheus.GaugeVec
	expiry, relayed     prometheus.Gauge

	browsers         *prometheus.GaugeVec
	connects, losses *prometheus.CounterVec
	connectFailures  prometheus.Counter

	// These are on the hot path, so their labels are resolved once.
	commands, commandBytes, messages, messageBytes, refusedCommands prometheus.Counter
}

// New registers the broker's collectors, and those of the Go runtime and the process.
func New(registry prometheus.Registerer) *Metrics {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f := factory{promauto.With(registry)}
	f.gauges("build_info", "Always 1; the label is the broker's version.", "version", version.String()).
		WithLabelValues(version.String()).Set(1)
	m := &Metrics{tenants: newTenantVectors(f)}
	m.registerNetwork(f)
	m.registerLeases(f)
	m.registerBrowsers(f)
	m.registerTraffic(f)
	return m
}

func (m *Metrics) registerLeases(f factory) {
	m.capacity = f.gauge("max_leases", "How many leases the broker serves at once.")
	m.draining = f.gauge("draining", "1 while the broker takes no new leases and waits for running ones.")
	m.disposalFailures = f.counter("lease_disposal_failures_total", "Attempts to dispose of a lease that failed.")
	m.disposal = f.seconds("lease_disposal_seconds", "Time from a lease's end until all that it made is gone.")
}

func (m *Metrics) registerBrowsers(f factory) {
	m.browsers = f.gauges("browsers_connected", "Browsers that are connected.", "backend", backends...)
	m.connects = f.counters("browser_connects_total", "Connections made to browsers.", "backend", backends...)
	m.losses = f.counters("browser_losses_total", "Browsers that crashed or were cut off.", "backend", backends...)
	m.connectFailures = f.counter("browser_connect_failures_total", "Failed attempts to launch or reach a browser.")
}

func (m *Metrics) registerTraffic(f factory) {
	messages := f.counters("cdp_messages_total", "CDP messages passed on.", "direction")
	bytes := f.counters("cdp_bytes_total", "Size of the CDP messages passed on.", "direction")
	m.commands, m.commandBytes = messages.WithLabelValues("to_browser"), bytes.WithLabelValues("to_browser")
	m.messages, m.messageBytes = messages.WithLabelValues("to_client"), bytes.WithLabelValues("to_client")
	m.refusedCommands = f.counter("cdp_commands_refused_total", "CDP commands that the broker refused.")
}

// SetCapacity records how many leases the broker serves at once.
func (m *Metrics) SetCapacity(leases int) { m.capacity.Set(float64(leases)) }

// DrainStarted records that the broker takes no more leases.
func (m *Metrics) DrainStarted() { m.draining.Set(1) }

// LeaseDisposed records how long it took to remove what a lease made.
func (m *Metrics) LeaseDisposed(took time.Duration) { m.disposal.Observe(took.Seconds()) }

// DisposalFailed counts an attempt at disposal that has to be repeated.
func (m *Metrics) DisposalFailed() { m.disposalFailures.Inc() }

// BrowserConnected counts a new connection to a browser.
func (m *Metrics) BrowserConnected(backend string) {
	m.browsers.WithLabelValues(backend).Inc()
	m.connects.WithLabelValues(backend).Inc()
}

// BrowserDisconnected counts the end of a connection to a browser. It is lost unless the broker chose to end it.
func (m *Metrics) BrowserDisconnected(backend string, lost bool) {
	m.browsers.WithLabelValues(backend).Dec()
	if lost {
		m.losses.WithLabelValues(backend).Inc()
	}
}

// BrowserConnectFailed counts a failed attempt to launch or reach a browser.
func (m *Metrics) BrowserConnectFailed() { m.connectFailures.Inc() }

// CommandSent counts a command on its way from a client to a browser.
func (m *Metrics) CommandSent(bytes int) {
	m.commands.Inc()
	m.commandBytes.Add(float64(bytes))
}

// MessageDelivered counts a reply or an event on its way to a client.
func (m *Metrics) MessageDelivered(bytes int) {
	m.messages.Inc()
	m.messageBytes.Add(float64(bytes))
}

// CommandRefused counts a command that the broker answered with an error of its own.
func (m *Metrics) CommandRefused() { m.refusedCommands.Inc() }
