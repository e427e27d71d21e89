package server

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/sessionstest"
)

func (f *fixture) dialHTTP(ctx context.Context, _, _ string) (net.Conn, error) {
	return f.httpPort.DialContext(ctx)
}

// get takes headers as pairs of name and value.
func (f *fixture) get(path string, headers ...string) (status int, body string) {
	request := must(http.NewRequestWithContext(f.t.Context(), http.MethodGet, "http://"+httpHost+path, nil))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DialContext: f.dialHTTP, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

var upgrade = []string{"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Key", "x"}

func (f *fixture) socket(ctx context.Context, address string) (net.Conn, error) {
	conn, _, _, err := ws.Dialer{NetDial: f.dialHTTP}.Dial(ctx, address)
	return conn, err
}

func wantEcho(t *testing.T, conn net.Conn, message string) {
	t.Helper()
	_ = wsutil.WriteClientText(conn, []byte(message))
	if got, err := wsutil.ReadServerText(conn); string(got) != message {
		t.Fatalf("got %q and %v", got, err)
	}
}

func wantClose(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	if last, err := wsutil.ReadServerText(conn); !strings.Contains(string(last), text) {
		t.Errorf("got %s and %v, want a last message with %q", last, err, text)
	}
	_ = conn.Close()
}

func (f *fixture) discover(path string, headers ...string) string {
	f.t.Helper()
	var version struct{ Browser, WebSocketDebuggerURL string }
	if _, body := f.get(path, headers...); json.Unmarshal([]byte(body), &version) != nil || version.Browser != "Fake/1.0" {
		f.t.Fatalf("%s: %s", path, body)
	}
	return version.WebSocketDebuggerURL
}

func TestGrantsURLServesItsLeaseAlone(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		_, grant := f.lease()
		path, ok := strings.CutPrefix(grant.GetCdpUrl(), "ws://"+httpHost)
		if !ok || f.discover(path+"/json/version") != grant.GetCdpUrl() {
			t.Fatalf("the URL is %s", grant.GetCdpUrl())
		}
		a, b := must(f.socket(t.Context(), grant.GetCdpUrl())), must(f.socket(t.Context(), grant.GetCdpUrl()))
		wantEcho(t, a, "a")
		_ = a.Close()
		wantEcho(t, b, "b")
		for _, wrong := range []string{path + "x", "/devtools/browser/" + grant.GetId(), "/devtools/browser/"} {
			if status, _ := f.get(wrong, upgrade...); status != http.StatusNotFound {
				t.Errorf("%s: %d", wrong, status)
			}
		}
		f.revoke(grant.GetId())
		wantClose(t, b, "stuck job")
		if status, body := f.get(path, upgrade...); status != http.StatusGone || !strings.Contains(body, "stuck job") {
			t.Errorf("after the end: %d %s", status, body)
		}
	})
}

func TestOwnLeaseLivesAsLongAsItsSocket(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		address := "ws://" + httpHost + "/cdp"
		conn := must(f.socket(t.Context(), address+
			"?job=7&label=k=a%3Db&viewport=800x600&user-agent=A%20(b;%20c)&locale=de&time-zone=Etc/GMT%2B5&borrow&exclusive=0"))
		want := &pb.LeaseOptions{
			Labels: map[string]string{"job": "7", "k": "a=b"}, Ttl: durationpb.New(ttl), Borrow: true,
			Context: &pb.ContextOptions{
				Viewport: &pb.Viewport{Width: 800, Height: 600}, UserAgent: "A (b; c)", Locale: "de", TimeZone: "Etc/GMT+5",
			},
		}
		if got := f.list()[0].GetOptions(); !proto.Equal(got, want) {
			t.Errorf("the options are %v", got)
		}
		time.Sleep(10 * ttl)
		wantEcho(t, conn, "still here")

		if status, body := f.get("/cdp?max-wait=1s", upgrade...); status != http.StatusTooManyRequests {
			t.Errorf("on a full broker: %d %s", status, body)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := f.socket(ctx, address); err == nil {
			t.Error("connected to a full broker")
		}
		f.wantLoad(1, 0)

		time.AfterFunc(time.Second, func() { _ = conn.Close() })
		next := must(f.socket(t.Context(), address))
		wantEcho(t, next, sessionstest.LastWords)
		wantClose(t, next, "released")
		f.wantLoad(0, 0)
	})
}

func TestSocketThatIsNotReadGoesWithItsLease(t *testing.T) {
	run(t, 2, func(t *testing.T, f *fixture) {
		_, grant := f.lease()
		for _, address := range []string{grant.GetCdpUrl(), "ws://" + httpHost + "/cdp"} {
			_ = wsutil.WriteClientText(must(f.socket(t.Context(), address)), make([]byte, 1<<20))
		}
		synctest.Wait()
		scopes := f.browser.Scopes()
		f.browser.SetConnected(false)
		time.Sleep(5 * time.Second)
		if left := scopes[0].Usage().Connections + scopes[1].Usage().Connections; left != 0 {
			t.Errorf("%d connections are left", left)
		}
	})
}

func TestDiscoveryLeadsToOwnLeaseAndTakesNone(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		for path, want := range map[string]string{
			"/json/version": "/cdp", "/json/version/": "/cdp", "/cdp/json/version/?locale=de": "/cdp?locale=de",
		} {
			if got := f.discover(path); got != "ws://"+httpHost+want {
				t.Errorf("%s leads to %s", path, got)
			}
		}
		for _, path := range []string{"/", "/cdp", "/json", "/json/list"} {
			f.get(path)
		}
		if strings.Contains(f.logs.String(), "lease granted") {
			t.Error("a plain request took a lease")
		}
	})
}

func TestBadQueriesAreRefusedByName(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		for query, want := range map[string]string{
			"colour=red": `unknown option "colour"`, "locale=de&locale=fr": "twice", "viewport=big": "WIDTHxHEIGHT",
			"viewport=99999x1": "16384", "borrow=perhaps": "true or false", "label=job": "KEY=VALUE", "max-wait=5": "duration",
			"label=a=%ff": "UTF-8", "time-zone=Mars": "IANA", "locale=%zz": "query string",
		} {
			if status, body := f.get("/cdp?"+query, upgrade...); status != http.StatusBadRequest ||
				!strings.Contains(body, want) {
				t.Errorf("%s: %d %s", query, status, body)
			}
		}
	})
}

func TestEveryRouteRefusesWebPages(t *testing.T) {
	run(t, 1, func(t *testing.T, f *fixture) {
		for pattern := range f.routes(prometheus.NewRegistry()) {
			path := strings.TrimSuffix(strings.TrimPrefix(pattern, "GET "), "{$}")
			for _, header := range [][]string{
				{"Host", "evil.example:7071"}, {"Origin", "http://evil.example"},
				{"Origin", "http://127.0.0.1:3000"}, {"Origin", "null"},
			} {
				if status, _ := f.get(path, append(header, upgrade...)...); status != http.StatusForbidden {
					t.Errorf("%s with %v: %d", path, header, status)
				}
			}
		}
	})
}

func TestAdvertisedURL(t *testing.T) {
	const base = "wss://browsers.example/team"
	run(t, 1, func(t *testing.T, f *fixture) {
		if _, grant := f.lease(); !strings.HasPrefix(grant.GetCdpUrl(), base+"/devtools/browser/") {
			t.Errorf("the URL is %s", grant.GetCdpUrl())
		}
		if got := f.discover("/json/version", "Host", "browsers.example"); got != base+"/cdp" {
			t.Errorf("discovery leads to %s", got)
		}
		if got := f.discover("/json/version"); got != "ws://"+httpHost+"/cdp" {
			t.Errorf("direct discovery leads to %s", got)
		}
	}, func(c *Config) { c.AdvertiseURL = must(url.Parse(base)) })
}
