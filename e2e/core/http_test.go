package core_test

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func asHTTP(wsURL string) string { return strings.Replace(wsURL, "ws", "http", 1) }

var upgrade = []string{
	"Connection", "Upgrade", "Upgrade", "websocket",
	"Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ==",
}

func TestPorts(t *testing.T) {
	t.Parallel()
	broker, site := h.StartBroker(t, "--log-level", "debug"), h.NewSite(t, nil)
	lease, holder := broker.Lease(t, nil), broker.CtlLease(t)
	leaseURLs, perConnection := []string{lease.Grant().GetCdpUrl(), holder.CDPURL}, "ws://"+broker.HTTPAddr+"/cdp"

	t.Run("LeaseForEachConnection", func(t *testing.T) {
		h.Discover(t, asHTTP(perConnection))
		h.Equal(t, "leases after discovery", len(broker.Leases(t)), 2)
		a, b := h.Dial(t, perConnection), h.Dial(t, perConnection)
		a.Open(site.URL).Eval(`document.cookie = "who=a"`)
		h.Equal(t, "the other connection's cookies", b.Open(site.URL).Eval("document.cookie"), "")
		broker.AwaitLeases(t, 4)
		a.Close()
		broker.AwaitLeases(t, 3)
		h.Equal(t, "the other connection's pages", len(b.Pages()), 1)
	})

	t.Run("Discovery", func(t *testing.T) {
		for _, cdpURL := range leaseURLs {
			_, version := h.Get(asHTTP(cdpURL) + "/json/version/")
			h.Contains(t, "/json/version", version, `"Browser"`, `"WebKit-Version"`, cdpURL)
			page := h.Dial(t, cdpURL).Open(site.URL)
			pageURL := cdpURL + "/devtools/page/" + page.TargetID
			_, list := h.Get(asHTTP(cdpURL) + "/json/list")
			h.Contains(t, "/json/list", list, pageURL)
			h.Equal(t, "a page's own WebSocket", h.Dial(t, pageURL).Eval("document.title"), "form")

			_, err := h.TryDial(t, cdpURL[:len(cdpURL)-1]+"~")
			h.Refused(t, "a wrong secret", err)
			address, err := url.Parse(cdpURL)
			h.Check(t, err)
			for _, open := range []string{"/json/version", "/json/list"} {
				_, body := h.Get("http://" + address.Host + open)
				h.Omits(t, open+" without the secret", body, path.Base(cdpURL), page.TargetID)
			}
		}
	})

	t.Run("WebPagesAreRefused", func(t *testing.T) {
		runURL := broker.Ctl(t, "run", "--", "sh", "-c", `echo "$BROKER_CDP_URL"; exec sleep 600`).AwaitStdout(`ws:\S+`)
		page, granted := lease.Connect().Open(site.URL), broker.Metric(t, "leases_granted_total")
		for _, cdpURL := range append(leaseURLs, perConnection, runURL) {
			for _, foreign := range [][]string{{"Host", "rebound.example"}, {"Origin", site.URL}, {"Origin", "null"}} {
				socket, _ := h.Get(asHTTP(cdpURL), append(foreign, upgrade...)...)
				discovery, _ := h.Get(asHTTP(cdpURL)+"/json/version", foreign...)
				h.Equal(t, strings.Join(foreign, ": "), []int{socket, discovery}, []int{403, 403})
			}
			h.Equal(t, "a real page's WebSocket", page.Eval(`new Promise(resolve => {
				const socket = new WebSocket("`+cdpURL+`");
				socket.onopen = socket.onerror = event => resolve(event.type) })`), "error")
		}
		status, _ := h.Get(broker.URL("/metrics"), "Host", "rebound.example")
		h.Equal(t, "/metrics under a foreign name", status, http.StatusForbidden)
		h.Equal(t, "leases granted meanwhile", broker.Metric(t, "leases_granted_total")-granted, 0)
	})

	t.Run("HealthAndReflection", func(t *testing.T) {
		stream, err := reflection.NewServerReflectionClient(broker.Conn).ServerReflectionInfo(h.Context(t))
		h.Check(t, err)
		h.Check(t, stream.Send(&reflection.ServerReflectionRequest{
			MessageRequest: &reflection.ServerReflectionRequest_ListServices{},
		}))
		services, err := stream.Recv()
		h.Check(t, err)
		for _, service := range []string{"browserbroker.v1.LeaseService", "browserbroker.v1.AdminService"} {
			h.Contains(t, "reflection", services.String(), service)
			answer, err := health.NewHealthClient(broker.Conn).Check(h.Context(t), &health.HealthCheckRequest{Service: service})
			h.Check(t, err)
			h.Equal(t, service, answer.GetStatus(), health.HealthCheckResponse_SERVING)
		}
	})

	t.Run("Metrics", func(t *testing.T) {
		broker.AwaitLeases(t, 2)
		h.Equal(t, "leases", broker.Metric(t, `leases{state="active"}`), 2)
		h.Equal(t, "browsers", broker.Metric(t, `browsers_connected{backend="launch"}`), 1)
		h.Equal(t, "an end that has not happened", broker.Metric(t, `leases_ended_total{reason="backlog"}`), 0)
		page := lease.Connect().Open(site.URL)
		for _, series := range []string{`cdp_bytes_total{direction="to_browser"}`, `cdp_bytes_total{direction="to_client"}`} {
			before := broker.Metric(t, series)
			page.Eval(`"` + strings.Repeat("x", 100_000) + `"`)
			if grown := broker.Metric(t, series) - before; grown < 100_000 || grown > 110_000 {
				t.Errorf("%s grew by %v for an echo of 100 kB", series, grown)
			}
		}
	})

	t.Run("SecretsStayOut", func(t *testing.T) {
		_, metrics := h.Get(broker.URL("/metrics"))
		shown := metrics + broker.Stderr() + holder.Stderr() + broker.Ctl(t, "leases", "-o", "json").Succeeds()
		h.Omits(t, "lists, logs and metrics", shown, lease.Grant().GetSecret(), path.Base(holder.CDPURL))
		h.Omits(t, "metrics", metrics, lease.ID())
	})
}
