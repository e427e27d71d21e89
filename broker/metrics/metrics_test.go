package metrics

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/testkit/reference"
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

	web.SetLoad(Load{Quota: 5, Opening: 1, Active: 2, Ending: 3, Queued: 4})
	web.LeaseGranted(2 * time.Second)
	web.LeaseEnded(lease.Backlog, 3*time.Second)
	web.AcquireRefused(refuse.QueueFull.Errorf("full"))
	web.AcquireRefused(errors.New("a client's text"))
	m.Denied.WithLabelValues(refuse.NotAllowed.Label()).Inc()
	m.ToBrowser.Count(make([]byte, 10))
	m.ToClient.Count(make([]byte, 20))
	m.ToClient.Count(make([]byte, 30))

	want := map[string]float64{
		"leases{opening}": 1, "leases{active}": 2, "leases{ending}": 3, "queued_workers": 4, "tenant_quota": 5,
		"leases_granted_total": 1, "lease_wait_seconds": 2, "leases_ended_total{backlog}": 1, "lease_duration_seconds": 3,
		"acquires_refused_total{queue_full}": 1, "acquires_refused_total{internal}": 1, "access_denied_total{not_allowed}": 1,
		"cdp_messages_total{to_browser}": 1, "cdp_bytes_total{to_browser}": 10,
		"cdp_messages_total{to_client}": 2, "cdp_bytes_total{to_client}": 50,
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

func TestReferenceAndLint(t *testing.T) {
	registry := prometheus.NewRegistry()
	m := New(registry)
	m.Tenant("web")
	m.WatchDisks(map[string]string{"data": ""}, func(string) (int64, bool) { return 0, true })
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
		t.Errorf("%v %v", problems, err)
	}
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, family := range families {
		if !strings.HasPrefix(family.GetName(), prefix) {
			continue
		}
		kind := strings.ToLower(family.GetType().String())
		fmt.Fprintf(&text, "- `%s` (%s): %s", family.GetName(), kind, reference.Sentence(family.GetHelp()))
		for i, label := range family.GetMetric()[0].GetLabel() {
			var values []string
			for _, m := range family.GetMetric() {
				values = append(values, "`"+m.GetLabel()[i].GetValue()+"`")
			}
			if len(values) > 1 && label.GetName() != tenantLabel {
				fmt.Fprintf(&text, " Its `%s` is one of %s.", label.GetName(), strings.Join(values, ", "))
			} else {
				fmt.Fprintf(&text, " It has the label `%s`.", label.GetName())
			}
		}
		text.WriteString("\n")
	}
	reference.Check(t, "../../docs/metrics.md", text.String())
}
