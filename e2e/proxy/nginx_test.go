// Package proxy_test puts Debian's nginx, with its default limits, between workers and a broker.
package proxy_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/devtools"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// startNginx returns its address.
func startNginx(t *testing.T, b *h.Broker) string {
	dir, address := h.TempDir(t), h.Loopback(h.FreePort(t))
	config := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 4096; }
http {
	access_log off;
	client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
	server { listen %s http2; location / { grpc_pass %s; } }
}`, address, b.Addr)
	h.Check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
	h.Command{Path: "env", Args: []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin", "nginx", "-p", dir, "-c",
		"nginx.conf", "-e", "stderr"}}.Start(t)
	h.Eventually(t, "nginx", func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return address
}

func dial(t *testing.T, address string) *client.Client {
	broker, err := client.Dial(address)
	h.Check(t, err)
	t.Cleanup(func() { broker.Close() })
	return broker
}

func ping(ctx context.Context, conn devtools.Conn) error {
	if err := conn.Send(ctx, []byte(`{"id":1,"method":"Browser.getVersion"}`)); err != nil {
		return err
	}
	_, err := conn.Recv(ctx)
	return err
}

func TestOneClientHoldsManyLeases(t *testing.T) {
	const leases = 130
	// Few browsers, since this is about streams.
	b := h.StartBroker(t, "--max-leases", "200", "--max-browsers", "1")
	broker, ctx := dial(t, startNginx(t, b)), h.Context(t)
	var cuts atomic.Int32
	var group errgroup.Group
	conns := make([]devtools.Conn, leases+120)
	for i := range leases {
		group.Go(func() error {
			lease, err := broker.Acquire(ctx, client.LeaseOptions{OnLink: func(error) { cuts.Add(1) }})
			if err == nil {
				conns[i], err = lease.Connect(ctx)
			}
			for j := 0; i < 2 && j < 60 && err == nil; j++ { // more than one network connection can take
				conns[leases+60*i+j], err = lease.Connect(ctx)
			}
			return err
		})
	}
	h.Check(t, group.Wait())
	for _, conn := range conns {
		h.Check(t, ping(ctx, conn))
	}
	h.Equal(t, "the leases", len(b.Leases(t)), leases)
	h.Equal(t, "the cuts", cuts.Load(), 0)
}

func TestMoreThanTheBodyLimitGetsThrough(t *testing.T) {
	b := h.StartBroker(t)
	address := startNginx(t, b)
	noise := make([]byte, 5<<20)
	_, _ = rand.Read(noise)
	want := fmt.Sprintf("%x", sha256.Sum256(noise))
	path := filepath.Join(h.TempDir(t), "noise")
	h.Check(t, os.WriteFile(path, noise, 0o600))
	site := h.NewSite(t,
		h.Routes{"/noise": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(noise) })})
	page := b.CtlLease(t, "--addr", address).Connect().Open(site.URL)
	const digest = `.arrayBuffer()).then(data => crypto.subtle.digest("SHA-256", data)).then(sum => new ` +
		`Uint8Array(sum).toHex())`

	input := page.Call("Runtime.evaluate", h.P{"expression": "file"}).Get("result.objectId").Str()
	page.Call("DOM.setFileInputFiles", h.P{"objectId": input, "files": []string{path}})
	h.Equal(t, "an upload", page.Eval(`Promise.resolve(file.files[0]`+digest), want)
	h.Equal(t, "a response from localhost", page.Eval(`fetch("/noise").then(r => r`+digest), want)
	h.Equal(t, "a command", page.Eval(`"`+strings.Repeat("x", 3e6)+`".length / 1e6`), "3")

	state := `{"cookies": [], "origins": []}` + strings.Repeat(" ", 3e6)
	_, err := dial(t, address).ImportProfile(h.Context(t), "large", strings.NewReader(state))
	h.Refused(t, "a profile that cannot be resumed", err, "client_max_body_size")
}
