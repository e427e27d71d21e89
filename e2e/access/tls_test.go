package access

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserbroker/browserbroker/client"
	h "github.com/browserbroker/browserbroker/internal/testkit/harness"
)

// identity is the files of a certificate for loopback, which is its own authority.
type identity struct{ certificate, key string }

func newIdentity(t *testing.T) identity {
	dir := h.TempDir(t)
	id := identity{filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")}
	certificate, key := h.Certificate(t, "localhost", "127.0.0.1")
	h.Check(t, os.WriteFile(id.certificate, []byte(certificate), 0o600))
	h.Check(t, os.WriteFile(id.key, []byte(key), 0o600))
	return id
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	h.Check(t, err)
	return text
}

// copied is an identity in files that the test may replace.
func (id identity) copied(t *testing.T) identity {
	copied := newIdentity(t)
	copied.become(t, id)
	return copied
}

func (id identity) become(t *testing.T, other identity) {
	h.Check(t, os.WriteFile(id.certificate, read(t, other.certificate), 0o600))
	h.Check(t, os.WriteFile(id.key, read(t, other.key), 0o600))
}

// trusting configures a client that resumes sessions.
func trusting(t *testing.T, servers []identity, own ...identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	for _, id := range servers {
		config.RootCAs.AppendCertsFromPEM(read(t, id.certificate))
	}
	for _, id := range own {
		pair, err := tls.LoadX509KeyPair(id.certificate, id.key)
		h.Check(t, err)
		config.Certificates = append(config.Certificates, pair)
	}
	return config
}

// getTLS returns the body, or the error's text.
func getTLS(b *h.Broker, config *tls.Config, path string) string {
	client := http.Client{Timeout: h.Patience,
		Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Get("https://" + b.HTTPAddr + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func startTLS(t *testing.T, server identity, flags ...string) *h.Broker {
	flags = append(flags, "--tls-cert", server.certificate, "--tls-key", server.key, "--warm-contexts", "0")
	b, probe := h.BrokerOptions{Flags: flags}.Spawn(t), trusting(t, []identity{server})
	h.UntilEqual(t, "a probe without a token or a certificate",
		func() string { return getTLS(b, probe, "/readyz") }, "ok\n")
	return b
}

func ctl(t *testing.T, b *h.Broker, args string, env ...string) *h.Process {
	t.Helper()
	command := b.CtlCommand(strings.Fields(args)...)
	command.Env = append(command.Env, env...)
	return command.Start(t)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	first, second, file := newIdentity(t), newIdentity(t), h.NewTokensFile(t, "")
	served, token := first.copied(t), file.Add(t, "web")
	b := startTLS(t, served, "--tokens-file", string(file), "--public-metrics")
	b.CtlEnv = []string{"BROKER_TOKEN=" + token + "\n"}

	for env, advice := range map[string]string{"": "use grpcs://",
		"BROKER_ADDR=grpcs://" + b.Addr: "BROKER_CA_FILE names"} {
		ctl(t, b, "status", strings.Fields(env)...).Fails(advice)
	}
	broker, err := client.Dial(b.Addr, client.WithToken(token), client.WithTLS(trusting(t, []identity{first})))
	h.Check(t, err)
	defer broker.Close()
	lease, err := broker.Acquire(h.Context(t), client.LeaseOptions{})
	h.Check(t, err)

	// Playwright follows the discovery, which has to pass the token on.
	h.Equal(t, "what clients with only a URL see", h.Command{
		Path: "node", Env: []string{"NODE_EXTRA_CA_CERTS=" + first.certificate},
		Args: []string{"testdata/urls.js", "https://" + b.HTTPAddr + "/?token=" + token, lease.Grant().GetCdpUrl()},
	}.Start(t).Succeeds(), "2\n2")

	h.Check(t, os.WriteFile(served.certificate, read(t, second.certificate), 0o600))
	b.AwaitStderr("last good one stays in force.*does not match")
	h.Equal(t, "the alarm",
		h.SumMetric(t, getTLS(b, trusting(t, []identity{first}), "/metrics"), `reload_failed{file="tls"}`), 1)
	served.become(t, second)
	b.AwaitStderr("reloaded.*tls")
	ctl(t, b, "status", "BROKER_CA_FILE="+second.certificate).Succeeds()
	h.Contains(t, "the answer to a client of the old certificate", getTLS(b, trusting(t, []identity{first}), "/healthz"),
		"unknown authority")
	h.Check(t, lease.Release(h.Context(t))) // on the connection that it had
	h.Omits(t, "the broker's log", b.Stderr(), token)
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	server, first, second, file := newIdentity(t), newIdentity(t), newIdentity(t), h.NewTokensFile(t, "")
	authority, token := first.copied(t), file.Add(t, "web")
	b := startTLS(t, server, "--tokens-file", string(file), "--tls-client-ca", authority.certificate)
	b.CtlEnv = []string{"BROKER_TOKEN=" + token, "BROKER_CA_FILE=" + server.certificate}
	status := func(own identity, env ...string) *h.Process {
		return ctl(t, b, "status", append(env, "BROKER_CLIENT_CERT="+own.certificate, "BROKER_CLIENT_KEY="+own.key)...)
	}
	discovery, known := "/json/version?token="+token, trusting(t, []identity{server}, first)

	status(first).Succeeds()
	status(first, "BROKER_TOKEN=").Fails("needs a token")
	status(identity{}).Fails("needs a client certificate")
	status(second).Fails()
	h.Contains(t, "HTTP with a certificate", getTLS(b, known, discovery), `"wss://`)
	for _, path := range []string{discovery, "/devtools/browser/id.secret"} {
		h.Contains(t, "HTTP without one", getTLS(b, trusting(t, []identity{server}), path), "needs a client certificate")
	}

	authority.become(t, second)
	b.AwaitStderr("reloaded.*tls")
	status(second).Succeeds()
	h.Omits(t, "the answer to a session from before", getTLS(b, known, discovery), "wss://")
}

func TestBadFilesStopTheStart(t *testing.T) {
	t.Parallel()
	id, other := newIdentity(t), newIdentity(t)
	withKey := func(flags ...string) []string {
		return append(flags, "--tls-cert", id.certificate, "--tls-key", id.key)
	}
	for says, flags := range map[string][]string{
		"no such file":                           {"--tokens-file", "/nonexistent"},
		"tokens.yaml: it has no tenants":         {"--tokens-file", string(h.NewTokensFile(t, ""))},
		"does not match":                         {"--tls-cert", id.certificate, "--tls-key", other.key},
		"--tls-client-ca has no PEM certificate": withKey("--tls-client-ca", os.DevNull),
	} {
		h.BrokerOptions{Flags: flags}.Spawn(t).Fails(says)
	}
}
