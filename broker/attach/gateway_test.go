package attach

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gobwas/ws"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func hostOf(server *testbrowser.Server) string { return "127.0.0.1:" + strconv.Itoa(server.Port) }

// forward passes a request on to a WebSocket's URL, as a hosted service does.
func forward(to string, w http.ResponseWriter, r *http.Request) {
	target := withScheme(must(url.Parse(to)), "http")
	proxy := httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL, p.Out.Host = target, "" }}
	proxy.ServeHTTP(w, r)
}

func serve(t *testing.T, handler http.HandlerFunc) (host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func serveTLS(t *testing.T, handler http.HandlerFunc) (host, caFile string) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	writeFile(t, caFile, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
	return server.Listener.Addr().String(), caFile
}

// serveSocket talks over each WebSocket, and then waits for the client to leave.
func serveSocket(t *testing.T, talk func(conn net.Conn)) (endpoint string) {
	return "ws://" + serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, _, err := ws.UpgradeHTTP(r, w)
		if err != nil {
			t.Error(err)
			return
		}
		talk(conn)
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	})
}

func readFrame(r io.Reader) (ws.OpCode, []byte) {
	header := must(ws.ReadHeader(r))
	payload := make([]byte, header.Length)
	must(io.ReadFull(r, payload))
	ws.Cipher(payload, header.Mask, 0)
	return header.OpCode, payload
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func splice(client net.Conn, to string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	})
	_, _ = io.Copy(client, server)
	_ = client.Close()
	copying.Wait()
}

func listen(t *testing.T, address string, handle func(net.Conn)) (host string) {
	listener := must(net.Listen("tcp", address))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go handle(conn)
		}
	}()
	return listener.Addr().String()
}

// httpProxy leads every tunnel to one address, for the user u with the password proxypass.
func httpProxy(t *testing.T, to string) (host string) {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != "Basic dTpwcm94eXBhc3M=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		splice(conn, to)
	})
}

// socksProxy leads every connection to a named host to one address.
func socksProxy(t *testing.T, to string) (host string) {
	return listen(t, "127.0.0.1:0", func(conn net.Conn) {
		read := func(n int) []byte {
			data := make([]byte, n)
			_, _ = io.ReadFull(conn, data)
			return data
		}
		read(int(read(2)[1]))
		_, _ = conn.Write([]byte{5, 0})
		read(int(read(5)[4]) + 2)
		_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		splice(conn, to)
	})
}

// consent stands in front of a browser, and behaves as Chrome does when it asks its owner about each WebSocket.
type consent struct {
	port    string
	prompts atomic.Int32
	answers chan bool
}

func serveConsent(t *testing.T, browser string) *consent {
	c := &consent{answers: make(chan bool, 1)}
	_, c.port, _ = net.SplitHostPort(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		if !strings.HasPrefix(r.URL.Path, browserPath) {
			http.Error(w, "Connection rejected", http.StatusForbidden)
			return
		}
		c.prompts.Add(1)
		select {
		case allowed := <-c.answers:
			if allowed {
				forward(browser, w, r)
			} else {
				http.Error(w, "Connection rejected", http.StatusForbidden)
			}
		case <-r.Context().Done():
		}
	}))
	return c
}
