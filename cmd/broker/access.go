package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/auth"
	"github.com/browserbroker/browserbroker/internal/sys/peer"
	"github.com/browserbroker/browserbroker/internal/sys/reload"
	"github.com/browserbroker/browserbroker/internal/sys/userstate"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

type accessConfig struct {
	tokens, certificate, key, clientCA string
	behindProxy, publicMetrics         bool
}

func (c *accessConfig) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.tokens, "tokens-file", "", "a YAML `file` of tenants and tokens' hashes; see brokerctl token new")
	flags.StringVar(&c.certificate, "tls-cert", "", "a PEM `file` with the certificate for both ports, and its chain")
	flags.StringVar(&c.key, "tls-key", "", "a PEM `file` with its key")
	flags.StringVar(&c.clientCA, "tls-client-ca", "", "demand a client certificate from an authority in this PEM `file`")
	flags.BoolVar(&c.behindProxy, "behind-tls-proxy", false, "allow clear text beyond loopback, since a proxy adds TLS")
	flags.BoolVar(&c.publicMetrics, "public-metrics", false, "serve /metrics without a token")
}

// check comes before anything listens.
func (c *accessConfig) check(network networkConfig) error {
	flag, at := "--listen", network.grpc
	if !at.exposed() {
		flag, at = "--http-listen", network.http
	}
	switch {
	case (c.certificate == "") != (c.key == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.clientCA != "" && c.certificate == "":
		return errors.New("--tls-client-ca needs --tls-cert and --tls-key")
	case c.behindProxy && c.tokens == "":
		return errors.New("--behind-tls-proxy needs --tokens-file: whoever reaches the proxy could drive the browser")
	case at.exposed() && c.tokens == "":
		return fmt.Errorf("%s %s is not a loopback address, and whoever reaches the broker can drive its browser: "+
			"it needs --tokens-file, which `brokerctl token new --file` makes", flag, at)
	case at.exposed() && c.certificate == "" && !c.behindProxy:
		return fmt.Errorf("%s %s is not a loopback address, and tokens would cross the network in clear text: "+
			"add --tls-cert and --tls-key, or --behind-tls-proxy if something in front provides TLS", flag, at)
	}
	return nil
}

// access is the tokens and certificates in force, and the files that they come from.
type access struct {
	log     *slog.Logger
	metrics *metrics.Metrics
	files   map[string]*reload.Files // by their name in the metrics

	policies map[string]sessions.Policy
	leases   *sessions.Manager // nil until follow
}

// load reads the files before a browser is launched, so that a mistake shows at once.
func (c *accessConfig) load(w *wiring, fleet *fleetConfig) (*access, error) {
	peerCA, inFleet := fleet.ca, len(fleet.peers) > 0
	a := &access{
		log: w.log, metrics: w.metrics, files: map[string]*reload.Files{},
		policies: map[string]sessions.Policy{auth.DefaultTenant: {}},
	}
	w.server.PublicMetrics = c.publicMetrics
	if c.tokens != "" {
		w.server.Tokens = &auth.Tokens{}
		a.files[metrics.TokensFile] = a.tokensFile(c.tokens, w.server.Tokens)
	}
	knowsUsers := peer.Tells(w.grpc.Network()) && peer.Tells(w.http.Network())
	if c.tokens == "" && !knowsUsers {
		if err := useKey(w, inFleet); err != nil {
			return nil, err
		}
	}
	w.keepPrivate(c.tokens, c.key)
	if c.certificate != "" {
		w.server.Certificates = &auth.Certificates{}
		a.files[metrics.TLSFiles] = a.tlsFiles(w.server.Certificates, c.certificate, c.key, c.clientCA, peerCA)
	}
	for name, files := range a.files {
		if err := files.Load(); err != nil {
			return nil, fmt.Errorf("cannot load the %s settings: %w", name, err)
		}
	}
	return a, nil
}

// useKey is for a broker without tokens on a system that does not tell which user has connected.
func useKey(w *wiring, inFleet bool) error {
	if inFleet {
		return errors.New("--peer needs --tokens-file here: this system does not tell replicas which user is calling")
	}
	key, remove, err := userstate.NewKey(w.grpc)
	if err != nil {
		return fmt.Errorf("cannot write the key that keeps other users out (%w): "+
			"make that folder writable, or use --tokens-file", err)
	}
	w.server.Key = key
	w.onClose(remove)
	w.log.Info("only this user has the broker's key; `brokerctl status` prints a link to the web page")
	return nil
}

func (a *access) tokensFile(path string, tokens *auth.Tokens) *reload.Files {
	return &reload.Files{Paths: []string{path}, Apply: func(contents map[string][]byte) error {
		file, err := auth.Parse(contents[path])
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		a.policies = map[string]sessions.Policy{}
		for name, tenant := range file.Tenants {
			a.policies[name] = sessions.Policy{Quota: int(tenant.Quota), NoBorrow: !tenant.Borrow}
		}
		if a.leases != nil { // before the tokens, so that a new tenant is never without its limits
			a.leases.SetPolicies(a.policies)
		}
		tokens.Set(file)
		return nil
	}}
}

func (a *access) tlsFiles(certificates *auth.Certificates, own, key, clientCA, peerCA string) *reload.Files {
	return &reload.Files{Paths: []string{own, key, clientCA, peerCA}, Apply: func(contents map[string][]byte) error {
		err := certificates.Set(auth.PEMs{
			Certificate: contents[own], Key: contents[key], ClientCA: contents[clientCA], PeerCA: contents[peerCA],
		})
		if err == nil {
			a.metrics.CertificateExpiry.Set(float64(certificates.Expires().Unix()))
		}
		return err
	}}
}

// follow applies the tenants' limits, and every later change of the files, until stop.
func (a *access) follow(leases *sessions.Manager) (stop func()) {
	a.leases = leases
	leases.SetPolicies(a.policies)
	var followers []func(context.Context)
	for name, files := range a.files {
		followers = append(followers, func(ctx context.Context) {
			files.Follow(ctx, func(err error) {
				if err != nil {
					a.metrics.ReloadFailed.WithLabelValues(name).Set(1)
					a.log.Error("a changed file is bad, so the last good one stays in force", "file", name, "error", err)
				} else {
					a.metrics.ReloadFailed.WithLabelValues(name).Set(0)
					a.log.Info("reloaded", "file", name)
				}
			})
		})
	}
	return wait.Background(followers...)
}
