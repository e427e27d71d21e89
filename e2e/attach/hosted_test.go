package attach_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	pb "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// front stands before a real browser. It passes on the WebSockets that admit lets in, and has no discovery.
func front(chrome *testbrowser.Server, admit func(*http.Request) bool) http.Handler {
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL, _ = url.Parse(strings.Replace(chrome.URL, "ws", "http", 1))
		r.Out.Host = r.Out.URL.Host
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" && admit(r) {
			proxy.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
}

func TestBehindAFront(t *testing.T) {
	t.Parallel()
	site, chrome := h.NewSite(t, nil), testbrowser.StartChrome(t, testbrowser.Options{})
	owner := h.Dial(t, chrome.URL)

	t.Run("Hosted", func(t *testing.T) {
		const token, key = "token-in-the-query", "key-in-a-header"
		service := httptest.NewTLSServer(front(chrome, func(r *http.Request) bool {
			return r.RequestURI == "/v2/chromium?token="+token && r.Header.Get("X-Api-Key") == key
		}))
		t.Cleanup(service.Close)
		roots := filepath.Join(h.TempDir(t), "roots.pem")
		h.Check(t, os.WriteFile(roots,
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: service.Certificate().Raw}), 0o600))

		address := service.Listener.Addr().String()
		broker := h.BrokerOptions{
			Flags: []string{
				"--attach", "wss://" + address + "/v2/chromium?token=" + token, "--attach-header", "X-Api-Key: " + key,
				"--log-level", "debug",
			},
			Env: []string{"SSL_CERT_FILE=" + roots},
		}.Start(t)
		reaches(t, broker, owner, site)
		status := broker.Ctl(t, "status").Succeeds()
		h.Contains(t, "status", status, address, "cdp")
		h.Omits(t, "status, doctor and the log", status+broker.Ctl(t, "doctor").Succeeds()+broker.Stderr(), token, key)
	})

	// In Chrome's consent mode there is no discovery, and each WebSocket's handshake waits for the owner's click.
	for _, form := range []string{"port", "auto"} {
		t.Run("Consent-"+form, func(t *testing.T) {
			var prompts atomic.Int32
			click := make(chan struct{})
			consent := httptest.NewServer(front(chrome, func(r *http.Request) bool {
				prompts.Add(1)
				select {
				case <-click:
				case <-r.Context().Done():
				}
				return strings.HasPrefix(r.URL.Path, "/devtools/browser")
			}))
			t.Cleanup(consent.Close)
			home, port := h.TempDir(t), consent.Listener.Addr().(*net.TCPAddr).Port
			writePortFile(t, home, "google-chrome", port, "/devtools/browser")
			endpoint := strings.Replace(form, "port", fmt.Sprint(port), 1)

			broker := h.BrokerOptions{Flags: []string{"--attach", endpoint}, Home: home}.Spawn(t)
			h.UntilEqual(t, "a prompt", prompts.Load, 1)
			broker.AwaitStderr("listening")
			early := broker.Request(t, &pb.Acquire{})
			h.UntilEqual(t, "a place in the queue", early.Position, 1)
			close(click)
			early.Grant()
			reaches(t, broker, owner, site)
			h.Equal(t, "prompts", prompts.Load(), 1)
		})
	}

	t.Run("NoContexts", func(t *testing.T) {
		electron := httptest.NewServer(withoutContexts(chrome))
		t.Cleanup(electron.Close)
		broker := h.StartBroker(t, "--attach", "ws://"+electron.Listener.Addr().String()+"/devtools/browser/app",
			"--allow-borrow")
		broker.Ctl(t, "lease").Fails("--borrow")
		h.Equal(t, "the capability", broker.Status(t).GetBrowsers()[0].GetCapabilities().GetContexts(), false)
		h.Equal(t, "a borrowed page", broker.CtlLease(t, "--borrow").Connect().Open(site.URL).Title(), "form")
	})
}

// withoutContexts relays to a browser, but spoils each Target.createBrowserContext so that it fails, as in Electron.
func withoutContexts(chrome *testbrowser.Server) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		browser, _, _, err := ws.Dial(r.Context(), chrome.URL)
		if err != nil {
			return
		}
		defer browser.Close()
		broker, _, _, err := ws.UpgradeHTTP(r, w)
		if err != nil {
			return
		}
		defer broker.Close()
		go func() {
			for {
				message, err := wsutil.ReadServerText(browser)
				if err != nil || wsutil.WriteServerText(broker, message) != nil {
					return
				}
			}
		}()
		for {
			command, err := wsutil.ReadClientText(broker)
			command = bytes.Replace(command, []byte("Target.createBrowserContext"), []byte("Target.unsupported"), 1)
			if err != nil || wsutil.WriteClientText(browser, command) != nil {
				return
			}
		}
	})
}
