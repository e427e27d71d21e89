package metrics

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// series maps "name{label value}" to the value of each of the broker's own, or to a histogram's sum.
func series(t *testing.T, registry prometheus.Gatherer) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name, ours := strings.CutPrefix(family.GetName(), prefix)
			for _, label := range m.GetLabel() {
				if label.GetName() != tenantLabel {
					name += "{" + label.GetValue() + "}"
				}
			}
			if ours && !strings.HasPrefix(name, "build_info") {
				found[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
			}
		}
	}
	return found
}

func TestEventsChangeTheirOwnSeriesAndAddNone(t *testing.T) {
	registry := prometheus.NewRegistry()
	m := New(registry)
	web := m.Tenant("web")
	before := series(t, registry)

	m.SetCapacity(9)
	web.SetLoad(Load{Quota: 5, Opening: 1, Active: 2, Ending: 3, Queued: 4})
	m.DrainStarted()
	web.LeaseGranted(2 * time.Second)
	web.LeaseEnded(lease.Backlog, 3*time.Second)
	m.LeaseDisposed(4 * time.Second)
	m.DisposalFailed()
	web.AcquireRefused(refuse.QueueFull.Errorf("full"))
	web.AcquireRefused(errors.New("a client's text"))
	m.BrowserConnected("launch")
	m.BrowserConnected("cdp")
	m.BrowserDisconnected("cdp", true)
	m.BrowserConnected("playwright")
	m.BrowserDisconnected("playwright", false)
	m.BrowserConnectFailed()
	m.CommandSent(10)
	m.MessageDelivered(20)
	m.MessageDelivered(30)
	m.CommandRefused()
	m.AccessDenied(refuse.NotAllowed)
	m.Reloaded(TokensFile, errors.New("bad"))
	m.SetCertificateExpiry(time.Unix(6, 0))
	m.SetPeers(2, 1)
	m.Forwarded(ForwardedLease)
	m.SetRelayed(7)

	want := map[string]float64{
		"max_leases": 9, "leases{opening}": 1, "leases{active}": 2, "leases{ending}": 3, "queued_workers": 4, "draining": 1,
		"leases_granted_total": 1, "lease_wait_seconds": 2, "leases_ended_total{backlog}": 1, "lease_duration_seconds": 3,
		"lease_disposal_seconds": 4, "lease_disposal_failures_total": 1,
		"acquires_refused_total{queue_full}": 1, "acquires_refused_total{internal}": 1,
		"browsers_connected{launch}": 1, "browser_losses_total{cdp}": 1, "browser_connect_failures_total": 1,
		"browser_connects_total{launch}": 1, "browser_connects_total{cdp}": 1, "browser_connects_total{playwright}": 1,
		"cdp_messages_total{to_browser}": 1, "cdp_bytes_total{to_browser}": 10,
		"cdp_messages_total{to_client}": 2, "cdp_bytes_total{to_client}": 50, "cdp_commands_refused_total": 1,
		"tenant_quota": 5, "access_denied_total{not_allowed}": 1, "reload_failed{tokens}": 1, "relayed_streams": 7,
		"tls_certificate_expiry_timestamp_seconds": 6, "peers{reachable}": 2, "peers{unreachable}": 1, "forwarded_total{lease}": 1,
	}
	for name, got := range series(t, registry) {
		if first, existed := before[name]; !existed || first != 0 || got != want[name] {
			t.Errorf("%s went from %v (existed: %v) to %v, want from 0 to %v", name, first, existed, got, want[name])
		}
		delete(want, name)
	}
	if len(want) > 0 {
		t.Errorf("missing: %v", want)
	}
}

func TestMetricsPassLintAndAreDocumented(t *testing.T) {
	registry := prometheus.NewRegistry()
	New(registry).Tenant("web")
	NewLaunched(registry)
	WatchDisks(registry, map[string]string{"data": ""}, func(string) (int64, bool) { return 0, true })
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
		t.Errorf("%v %v", problems, err)
	}
	doc, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range series(t, registry) {
		name, label, _ := strings.Cut(strings.TrimSuffix(name, "}"), "{")
		if !strings.Contains(string(doc), "`"+prefix+name+"`") || label != "" && !strings.Contains(string(doc), "`"+label+"`") {
			t.Errorf("docs/metrics.md lacks %s %s", name, label)
		}
	}
}
