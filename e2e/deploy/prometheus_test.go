//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	dir := h.Path(t, "deploy/prometheus")
	start(t, "promtool", "check", "config", dir+"/prometheus.yaml").Succeeds()
	start(t, "promtool", "test", "rules", dir+"/alerts_test.yaml").Succeeds()
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, dir, "alerts.yaml"), -1) {
		h.Contains(t, "the alerts' tests", read(t, dir, "alerts_test.yaml"), "alertname: "+match[1]+"\n")
	}
}

type secretKey struct{ Name, Key string }

type serviceMonitor struct {
	Spec struct {
		Selector  struct{ MatchLabels map[string]string }
		Endpoints []struct {
			Port, Path, Scheme, Interval string
			Relabelings                  []struct{ TargetLabel, Replacement string }
			Authorization                struct{ Credentials secretKey }
			TLSConfig                    struct {
				ServerName string
				CA, Cert   struct{ Secret secretKey }
				KeySecret  secretKey
			}
		}
	}
}

type prometheus struct {
	t                *testing.T
	url, dir, target string
}

// startPrometheus configures a Prometheus as its operator would, from the ServiceMonitor and the PrometheusRule.
func (n *namespace) startPrometheus(pods ...*pod) *prometheus {
	t := n.t
	var monitor serviceMonitor
	var rule struct{ Spec object }
	n.get(serviceMonitors, "/"+release, &monitor)
	n.get(prometheusRules, "/"+release, &rule)

	var selector, targets []string
	for label, value := range monitor.Spec.Selector.MatchLabels {
		selector = append(selector, label+"="+value)
	}
	if selected := n.services(strings.Join(selector, ",")); len(selected) != 1 ||
		!selected[0].Spec.PublishNotReadyAddresses {
		t.Fatalf("the ServiceMonitor selects %+v, want one Service that keeps draining pods", selected)
	}
	endpoint, labels := monitor.Spec.Endpoints[0], object{"namespace": n.name}
	for _, p := range pods {
		targets = append(targets, p.address(endpoint.Port))
	}
	for _, relabeling := range endpoint.Relabelings {
		labels[relabeling.TargetLabel] = relabeling.Replacement
	}
	secret, tls := func(k secretKey) string { return n.secret(k.Name)[k.Key] }, endpoint.TLSConfig
	p := &prometheus{t: t, target: endpoint.Scheme + "://" + targets[0] + endpoint.Path}
	p.dir = write(t, map[string]string{
		"ca": secret(tls.CA.Secret), "cert": secret(tls.Cert.Secret), "key": secret(tls.KeySecret),
		"token": secret(endpoint.Authorization.Credentials), "rules.yaml": encode(t, rule.Spec),
		"config.yaml": encode(t, object{
			"global": object{"evaluation_interval": "1s"}, "rule_files": []string{"rules.yaml"},
			"scrape_configs": []object{{
				"job_name": "monitor", "static_configs": []object{{"targets": targets, "labels": labels}},
				"scheme": endpoint.Scheme, "metrics_path": endpoint.Path, "scrape_interval": endpoint.Interval,
				"authorization": object{"credentials_file": "token"},
				"tls_config":    object{"server_name": tls.ServerName, "ca_file": "ca", "cert_file": "cert", "key_file": "key"},
			}},
		}),
	})
	address := h.Loopback(h.FreePort(t))
	p.url = "http://" + address
	start(t, "prometheus", "--config.file", p.dir+"/config.yaml", "--storage.tsdb.path", p.dir+"/data",
		"--web.listen-address", address)
	p.await("sum(up)", float64(len(pods)))
	return p
}

func (p *prometheus) get(path string, query url.Values, data any) error {
	_, body := h.Get(p.url + "/api/v1/" + path + "?" + query.Encode())
	answer := struct {
		Status string
		Data   any
	}{Data: data}
	if err := json.Unmarshal([]byte(body), &answer); err != nil || answer.Status != "success" {
		return fmt.Errorf("the answer is %s", body)
	}
	return nil
}

// numbers are a query's values, without the NaN of a histogram that saw nothing.
func (p *prometheus) numbers(query string) (numbers []float64, err error) {
	var data struct{ Result []struct{ Value [2]any } }
	err = p.get("query", url.Values{"query": {query}}, &data)
	for _, series := range data.Result {
		if text := fmt.Sprint(series.Value[1]); text != "NaN" {
			number, _ := strconv.ParseFloat(text, 64)
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func (p *prometheus) await(query string, want float64) {
	p.t.Helper()
	p.awaitNumbers(query, func(got []float64) bool { return slices.Equal(got, []float64{want}) })
}

func (p *prometheus) awaitData(query string) {
	p.t.Helper()
	p.awaitNumbers(query, func(got []float64) bool { return len(got) > 0 })
}

func (p *prometheus) awaitNumbers(query string, good func([]float64) bool) {
	p.t.Helper()
	h.Eventually(p.t, query, func() error {
		got, err := p.numbers(query)
		if err == nil && !good(got) {
			err = fmt.Errorf("it gives %v", got)
		}
		return err
	})
}

func checkScaling(n *namespace, p *prometheus, demand float64) {
	var scaled struct {
		Spec struct {
			ScaleTargetRef struct{ Name string }
			Triggers       []struct{ Metadata map[string]string }
		}
	}
	n.get(scaledObjects, "/"+release, &scaled)
	n.get(deployments, "/"+scaled.Spec.ScaleTargetRef.Name, nil)
	trigger := scaled.Spec.Triggers[0].Metadata
	h.Equal(n.t, "75% of 2 leases", trigger["threshold"], "1.5")
	p.await(trigger["query"], demand)
}

func checkMonitoring(t *testing.T, p *prometheus) {
	const lint = `set -o pipefail; cd "$1"
curl -fsS --cacert ca --cert cert --key key --oauth2-bearer "$(cat token)" "$2" | promtool check metrics`
	start(t, "bash", "-c", lint, "bash", p.dir, p.target).Succeeds()
	p.awaitData("sum(browserbroker_browser_memory_bytes) > 0")
	checkDashboard(t, p)
	checkAlerts(t, p)
}

func checkDashboard(t *testing.T, p *prometheus) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	h.Check(t, json.Unmarshal([]byte(read(t, h.Path(t, "deploy/grafana/dashboard.json"))), &dashboard))
	fill := strings.NewReplacer("$namespace", ".*", "$job", release, "$tenant", ".*", "$__rate_interval", "5m").Replace
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			match := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(fill(variable.Query))
			var values []string
			h.Check(t, p.get("label/"+match[2]+"/values", url.Values{"match[]": {match[1]}}, &values))
			h.Equal(t, variable.Query+" has values", len(values) > 0, true)
		}
	}
	for _, panel := range dashboard.Panels {
		h.Equal(t, panel.Title+" has queries", len(panel.Targets) > 0, panel.Type != "row")
		for _, target := range panel.Targets {
			p.awaitData(fill(target.Expr))
		}
	}
}

// checkAlerts makes sure that each alert selects series that exist, and that none goes off on a healthy fleet.
func checkAlerts(t *testing.T, p *prometheus) {
	type rule struct{ Name, Query, Health, State string }
	var rules []rule
	h.Eventually(t, "quiet alerts", func() error {
		var data struct{ Groups []struct{ Rules []rule } }
		if err := p.get("rules", nil, &data); err != nil {
			return err
		}
		rules = data.Groups[0].Rules
		if i := slices.IndexFunc(rules, func(r rule) bool { return r.Health != "ok" || r.State != "inactive" }); i >= 0 {
			return fmt.Errorf("%+v", rules[i])
		}
		return nil
	})
	h.Equal(t, "the number of alerts", len(rules), strings.Count(read(t, chart(t), "files/alerts.yaml"), "- alert:"))
	for _, rule := range rules {
		selectors := regexp.MustCompile(`\w+\{[^}]*\}`).FindAllString(rule.Query, -1)
		h.Equal(t, rule.Name+" selects series", len(selectors) > 0, true)
		for _, selector := range selectors {
			h.Contains(t, "a selector of "+rule.Name, selector, `namespace="everything"`)
			p.awaitData(selector)
		}
	}
}
