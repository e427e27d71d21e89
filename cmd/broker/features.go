package main

import (
	"log/slog"
	"net"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/emulation"
	"github.com/browserbroker/browserbroker/broker/everypage"
	"github.com/browserbroker/browserbroker/broker/pagebridge"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/internal/localzone"
	"github.com/browserbroker/browserbroker/metrics"
)

// feature is a part of the broker with settings of its own.
type feature interface {
	addFlags(*pflag.FlagSet)
	wire(*wiring) error
}

// newFeatures lists the features in the order in which they take part in a lease.
func newFeatures() []feature {
	clientFlags := &clientFlagsConfig{}
	browsers := &browserConfig{clientFlags: clientFlags}
	return []feature{
		browsers,
		&tunnelConfig{browsers: browsers}, // before any that makes a context
		extensionConfig{browsers},
		clientFlags,
		pageFeatures{},
		&filesConfig{},
		profileFeature{},
		&reuseConfig{},
		&evidenceConfig{}, // after any that hands over a page
	}
}

// wiring is what features build on, and add to, before the pool and the server start.
type wiring struct {
	stateDir   string
	dataDir    string // it may not exist yet
	stagingDir string
	private    []string // files and folders that no browser may read
	capacity   capacity
	log        *slog.Logger
	metrics    *metrics.Metrics
	registry   *prometheus.Registry
	grpc       net.Addr
	http       net.Addr

	pool   *pool.Config
	server *server.Config

	closers []func()
}

func (w *wiring) use(features ...pool.Feature) {
	w.pool.Features = append(w.pool.Features, features...)
}

// keepPrivate skips empty paths.
func (w *wiring) keepPrivate(paths ...string) {
	w.private = append(w.private, slices.DeleteFunc(paths, func(path string) bool { return path == "" })...)
}

// onClose runs f after the server and the pool have stopped, or if they fail to start.
func (w *wiring) onClose(f func()) { w.closers = append(w.closers, f) }

func (w *wiring) close() {
	for _, f := range slices.Backward(w.closers) {
		f()
	}
}

// pageFeatures are those without settings.
type pageFeatures struct{}

func (pageFeatures) addFlags(*pflag.FlagSet) {}

func (pageFeatures) wire(w *wiring) error {
	w.use(emulation.Feature(w.pool.Scope.Limits.Pixels, localzone.Name()), everypage.Feature(), pagebridge.Feature())
	return nil
}
