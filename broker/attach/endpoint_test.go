package attach

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

const token = "s3cret-t0ken"

func reaches(t *testing.T, endpoint string, options Options) {
	t.Helper()
	source := must(Parse(endpoint, options))
	c := open(t, source)
	if pages := c.pages(); c.Backend != BackendCDP || !slices.Equal(pages, []string{"about:blank"}) {
		t.Errorf("%s: backend %q, pages %q", endpoint, c.Backend, pages)
	}
	if strings.Contains(c.Name+source.String(), token) {
		t.Errorf("the token shows in %q or %q", c.Name, source)
	}
}

func fails(t *testing.T, endpoint string, options Options, parts ...string) (hopeless bool) {
	t.Helper()
	_, err := tryOpen(t, must(Parse(endpoint, options)))
	if wantError(t, err, parts...); strings.Contains(err.Error(), token) {
		t.Errorf("the token shows in %q", err)
	}
	if strings.Contains(err.Error(), "\x1b") {
		t.Errorf("a control character shows in %q", err)
	}
	return errors.Is(err, ErrHopeless)
}

func TestEndpoints(t *testing.T) {
	chrome := testbrowser.StartChrome(t, testbrowser.Options{})
	host, path := hostOf(chrome), must(url.Parse(chrome.URL)).Path

	t.Run("forms", func(t *testing.T) {
		for _, endpoint := range []string{
			strconv.Itoa(chrome.Port), host, "http://" + host + "/", "http://" + host + "/json/version/",
			chrome.URL, "ws://" + host, fmt.Sprint(" localhost:", chrome.Port, "\n"),
		} {
			reaches(t, endpoint, Options{})
		}
		reaches(t, chrome.URL, Options{Type: "cdp"})
		if hopeless := fails(t, chrome.URL, Options{Type: "playwright"}, "speaks CDP"); !hopeless {
			t.Error("the wrong type counts as worth retrying")
		}
	})

	t.Run("IPv6", func(t *testing.T) {
		probe, err := net.Listen("tcp", "[::1]:0")
		if err != nil {
			t.Skip("this machine has no IPv6 loopback")
		}
		_ = probe.Close()
		v6 := listen(t, "[::1]:0", func(conn net.Conn) { splice(conn, host) })
		reaches(t, v6, Options{})
		reaches(t, "ws://"+v6+path, Options{})
	})

	t.Run("hosted", func(t *testing.T) {
		hosted, ca := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			switch {
			case r.URL.Query().Get("key") != token && r.Header.Get("X-Key") != token && password != token:
				http.Error(w, "\x1b[31mbad key in "+r.URL.String()+" "+r.Header.Get("X-Other"), http.StatusUnauthorized)
			case r.URL.Path == "/team/json/version":
				_, _ = fmt.Fprintf(w, `{"webSocketDebuggerUrl":"ws://0.0.0.0:1%s"}`, path)
			case r.URL.Path == "/moved":
				http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
			case r.URL.Path == "/" || r.URL.Path == "/team"+path:
				forward(chrome.URL, w, r)
			default:
				http.NotFound(w, r)
			}
		})
		withKey := Options{CAFile: ca, Header: http.Header{"x-key": {token}}}
		reaches(t, "wss://"+hosted+"?key="+token, Options{CAFile: ca})
		reaches(t, "wss://user:"+token+"@"+hosted, Options{CAFile: ca})
		reaches(t, "https://"+hosted+"/team?key="+token, Options{CAFile: ca})
		reaches(t, "https://"+hosted+"/team/", withKey)
		reaches(t, "https://"+hosted, withKey)
		reaches(t, "wss://"+hosted+"/moved", withKey)
		fails(t, "wss://"+hosted+"?key="+token, Options{}, "--attach-ca")
		fails(t, "wss://"+host, Options{}, "TLS")
		fails(t, "wss://"+hosted+"/"+token+"-1?other="+token+"-2",
			Options{CAFile: ca, Header: http.Header{"X-Other": {"Bearer " + token + "-3"}}}, "401", "bad key", "--attach-header")

		elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "wss://"+hosted, http.StatusFound)
		})
		fails(t, "ws://"+elsewhere, withKey, "401")

		t.Setenv("HTTPS_PROXY", "http://u:proxypass@"+httpProxy(t, hosted))
		t.Setenv("NO_PROXY", "nothing.test")
		reaches(t, "wss://example.com", withKey) // The test certificate's name, which only the proxy sees.
	})

	t.Run("service names through proxies", func(t *testing.T) {
		proxy := httpProxy(t, host)
		t.Setenv("NO_PROXY", "nothing.test")
		t.Setenv("HTTP_PROXY", "http://u:proxypass@"+proxy)
		reaches(t, "chrome.test:9222", Options{})
		reaches(t, "ws://chrome.test"+path, Options{})
		t.Setenv("HTTP_PROXY", "http://u:"+token+"@"+proxy)
		fails(t, "chrome.test:9222", Options{}, proxy, "407")
		reaches(t, host, Options{})
		t.Setenv("NO_PROXY", ".test")
		if via := must(proxyFor(must(url.Parse("ws://chrome.test")))); via != nil {
			t.Errorf("NO_PROXY is ignored: %v", via)
		}
		t.Setenv("NO_PROXY", "nothing.test")
		t.Setenv("HTTP_PROXY", "")
		t.Setenv("http_proxy", "")
		t.Setenv("ALL_PROXY", "socks5://"+socksProxy(t, host))
		reaches(t, "chrome.test:9222", Options{})
	})

	t.Run("messages", func(t *testing.T) { open(t, must(Parse(host, Options{}))).checkFidelity() })

	t.Run("restart", func(t *testing.T) {
		c := open(t, must(Parse(host, Options{})))
		chrome.Kill()
		wantError(t, c.end(), "connection dropped")
		fails(t, host, Options{}, "refused", "--remote-debugging-port")
		fails(t, chrome.URL, Options{}, "--attach http://"+host)
		testbrowser.StartChrome(t, testbrowser.Options{Port: chrome.Port})
		fails(t, chrome.URL, Options{}, "404", "--attach http://"+host)
		reaches(t, host, Options{})
	})
}

func TestOtherServers(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) })
	fails(t, site, Options{}, "No browser is served there")
	echo := listen(t, "127.0.0.1:0", func(conn net.Conn) {
		line := make([]byte, 1000)
		n, _ := conn.Read(line)
		_, _ = conn.Write(line[:n])
		_ = conn.Close()
	})
	fails(t, "ws://"+echo+"/?key="+token, Options{}, "no HTTP answer")

	script := func(replies ...string) string {
		return serveSocket(t, func(conn net.Conn) {
			for _, reply := range replies {
				_, _ = wsutil.ReadClientText(conn)
				for line := range strings.Lines(reply) {
					_ = wsutil.WriteServerText(conn, []byte(line))
				}
			}
		})
	}
	fails(t, script(`{"id":1,"type":"error","error":"unknown command"}`), Options{}, "neither", "unknown command")
	const playwrightError = `{"id":1,"error":{"error":{"message":"closed"}}}`
	for _, name := range []string{"firefox", "webkit"} {
		created := `{"method":"__create__","params":{"type":"Browser","guid":"b","initializer":{"name":"` + name + `"}}}`
		hopeless := fails(t, script(playwrightError, created+"\n"+`{"id":2,"result":{}}`), Options{}, name, "needs Chromium")
		if !hopeless {
			t.Errorf("%s counts as worth retrying", name)
		}
	}
	fails(t, script(playwrightError, `{"id":2,"error":{"error":{"message":"Executable doesn't exist\n╔═╗"}}}`), Options{},
		"initialize: Executable doesn't exist")

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := must(Parse(script(), Options{})).Open(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent server: %v", err)
	}
}

func TestSocketFrames(t *testing.T) {
	endpoint := serveSocket(t, func(conn net.Conn) {
		_ = ws.WriteFrame(conn, ws.NewFrame(ws.OpText, false, []byte("frag")))
		_ = ws.WriteFrame(conn, ws.NewPingFrame([]byte("there?")))
		if op, payload := readFrame(conn); op != ws.OpPong || string(payload) != "there?" {
			t.Errorf("the answer to a ping: %v %q", op, payload)
		}
		_ = ws.WriteFrame(conn, ws.NewFrame(ws.OpContinuation, true, []byte("ment")))
		_ = ws.WriteFrame(conn, ws.NewCloseFrame(ws.NewCloseFrameBody(1008, "no credit for "+token)))
	})
	s := must(web{}.openSocket(t.Context(), must(url.Parse(endpoint+"/?key="+token))))
	defer func() { _ = s.Close() }()
	if message, err := s.Read(); string(message) != "fragment" {
		t.Errorf("read %q, %v", message, err)
	}
	_, err := s.Read()
	wantError(t, err, "1008 no credit for ***")
}

func TestWhereTheSocketIs(t *testing.T) {
	for _, test := range []struct{ base, advertised, want string }{
		{"http://a:1", "ws://a:1/d/x", "ws://a:1/d/x"},
		{"http://a:1", "ws://localhost:9222/d/x", "ws://a:1/d/x"},
		{"http://a:1", "ws:///d/x", "ws://a:1/d/x"},
		{"http://a:1", "ws://172.17.0.2:9222/d/x", "ws://a:1/d/x ws://172.17.0.2:9222/d/x"},
		{"http://localhost:1", "ws://localhost:2/d/x", "ws://localhost:1/d/x ws://localhost:2/d/x"},
		{"https://a?t=1&u=2", "ws://inner/d/x?u=3", "wss://a/d/x?u=3&t=1"},
		{"https://a/p/json/version", "ws://0.0.0.0/d/x", "wss://a/p/d/x wss://a/d/x"},
		{"https://a/p", "wss://a/p/d/x", "wss://a/p/d/x"},
		{"https://a?t=1", "wss://b/s?id=2", "wss://b/s?id=2"},
	} {
		sockets := discovery{advertised: must(url.Parse(test.advertised))}.sockets(must(url.Parse(test.base)))
		if got := fmt.Sprint(sockets); got != "["+test.want+"]" {
			t.Errorf("%s advertising %s: got %s, want %s", test.base, test.advertised, got, test.want)
		}
	}
}
