package metrics

import (
	"time"

	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// The files that are reloaded.
const (
	TokensFile = "tokens"
	TLSFiles   = "tls"
)

// What is forwarded to another replica.
const (
	ForwardedAcquire = "acquire"
	ForwardedLease   = "lease"
)

func (m *Metrics) registerNetwork(f factory) {
	m.denied = f.counters("access_denied_total", "Requests refused for their credentials.", "reason",
		"unauthenticated", "not_allowed")
	m.reloadFailed = f.gauges("reload_failed", "1 while a file's last edit is bad.", "file", TokensFile, TLSFiles)
	m.expiry = f.gauge("tls_certificate_expiry_timestamp_seconds", "When the broker's certificate ends, or 0.")
	m.peers = f.gauges("peers", "The other replicas of the fleet.", "state", "reachable", "unreachable")
	m.forwarded = f.counters("forwarded_total", "Requests passed to another replica.", "kind", ForwardedAcquire, ForwardedLease)
	m.relayed = f.gauge("relayed_streams", "Streams and WebSockets that are being relayed to another replica.")
}

// AccessDenied counts a request that its credentials did not allow.
func (m *Metrics) AccessDenied(cause refuse.Cause) {
	m.denied.WithLabelValues(refusalLabel(cause)).Inc()
}

// Reloaded records whether a file's last edit was good.
func (m *Metrics) Reloaded(file string, err error) {
	failed := 0.0
	if err != nil {
		failed = 1
	}
	m.reloadFailed.WithLabelValues(file).Set(failed)
}

// SetCertificateExpiry records when the broker's certificate ends.
func (m *Metrics) SetCertificateExpiry(expires time.Time) { m.expiry.Set(float64(expires.Unix())) }

// SetPeers records how many other replicas answer, and how many do not.
func (m *Metrics) SetPeers(reachable, unreachable int) {
	m.peers.WithLabelValues("reachable").Set(float64(reachable))
	m.peers.WithLabelValues("unreachable").Set(float64(unreachable))
}

// Forwarded counts a request that another replica serves.
func (m *Metrics) Forwarded(kind string) { m.forwarded.WithLabelValues(kind).Inc() }

// SetRelayed records how many streams are being relayed.
func (m *Metrics) SetRelayed(streams int) { m.relayed.Set(float64(streams)) }
