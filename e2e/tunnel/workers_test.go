package tunnel_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// keyPair writes a self-signed certificate and its key to one file.
func keyPair(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	server.Close()
	pair := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	h.Check(t, err)
	path := filepath.Join(t.TempDir(), "pair.pem")
	h.Check(t, os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return path
}

// startWorker runs a part of testdata/worker.js as if on another host.
func startWorker(t *testing.T, b *h.Broker, part, name string) *h.Process {
	_, err := os.Stat("testdata/worker.js") // tells go test that the result depends on it
	h.Check(t, err)
	return b.CtlCommand("run", "--expose", "db:3000", "--", "node", "testdata/worker.js", part, name, keyPair(t)).
		Isolated().Start(t)
}

func checkReport(t *testing.T, worker *h.Process, want map[string]string) {
	t.Helper()
	var got map[string]string
	h.Check(t, json.Unmarshal([]byte(worker.Succeeds()), &got))
	for what, value := range want {
		h.Equal(t, what, got[what], value)
	}
}

func TestWorkersOnOtherHosts(t *testing.T) {
	t.Parallel()
	b := h.BrokerOptions{Listen: h.UnixSocket(t)}.Start(t)

	t.Run("EachHasItsOwnLocalhost", func(t *testing.T) {
		workers := map[string]*h.Process{"a": startWorker(t, b, "localhost", "a"), "b": startWorker(t, b, "localhost", "b")}
		for name, worker := range workers {
			checkReport(t, worker, map[string]string{
				"default context": name + " GET /", "new context": name + " GET /", "subdomain": name + " GET /",
				"IPv4": name + " GET /", "IPv6 alone": name + " GET /", "a name for loopback": name + " GET /",
				"HTTPS": name + " GET /", "WebSocket": name, "secure WebSocket": name,
				"service worker": name + " GET /from-worker", "secure context": "true", "echo": "3000000",
				"refused": "net::ERR_CONNECTION_REFUSED", "refused after a redirect": "net::ERR_CONNECTION_REFUSED",
				"unknown name": "net::ERR_NAME_NOT_RESOLVED",
				"exposed":      name + " GET /", "not exposed": "net::ERR_ADDRESS_UNREACHABLE",
				"in the hosts file": name + " GET /",
				"its own address":   name + " GET /",
			})
		}
	})

	t.Run("ClientsProxies", func(t *testing.T) {
		checkReport(t, startWorker(t, b, "proxies", "c"), map[string]string{
			"HTTP": "proxied http://shop.test/a?b as ann:pw", "CONNECT": "c GET /", "WebSocket": "c",
			"loopback": "proxied http://localhost:3000/ as ann:pw", "tunnels": "shop.test:443 shop.test:80",
			"bypassed": "c GET /", "bypassed again": "c GET /again", "bypassed echo": "3000000",
			"bypassed HTTPS": "c GET /", "bypassed WebSocket": "c", "bypassed headers": "connection",
			"bypassed and refused": "net::ERR_CONNECTION_REFUSED",
			"bypassed link-local":  "net::ERR_BLOCKED_BY_ADMINISTRATOR",
			"wrong password":       "407", "beyond loopback": "proxied http://shop.test/ as ann:pw",
			"down": "net::ERR_PROXY_CONNECTION_FAILED", "untrusted": "net::ERR_PROXY_CERTIFICATE_INVALID",
			"client certificate": "Acme Co",
		})
	})
}
