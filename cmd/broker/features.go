package main

import (
	"log/slog"
	"net"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/internal/feature/browserwide"
	"github.com/browserbroker/browserbroker/metrics"
)

// feature is a part of the broker with settings of its own.
type feature interface {
	addFlags(*pflag.FlagSet)
	wire(*wiring) error
}

// listed is a feature with the heading of its flags, if it has any.
type listed struct {
	heading string
	feature
}

// newFeatures lists the features in the order in which they take part in a lease. No other place knows that order.
func newFeatures() []listed {
	emulated := &emulationConfig{}
	browsers := &browserConfig{emulation: emulated}
	return []listed{
		{"Browsers", browsers},

		// These prepare for a lease's contexts and pages.
		{"Localhost", &tunnelConfig{browsers: browsers}},
		{"Browsers", emulated},
		{"", browserwideFeature{}},
		{"Uploads and downloads", &filesConfig{}},
		{"", profileFeature{}},

		// These may give it some at once.
		{"", extensionConfig{browsers}},
		{"Reuse", &reuseConfig{}},

		// These look at all that it has.
		{"Evidence", &evidenceConfig{}},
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

func (w *wiring) serve(apis ...func(*server.Server) server.API) {
	w.server.APIs = append(w.server.APIs, apis...)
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

type browserwideFeature struct{}

func (browserwideFeature) addFlags(*pflag.FlagSet) {}

func (browserwideFeature) wire(w *wiring) error {
	w.use(browserwide.Feature())
	return nil
}
