package main

import (
	"log/slog"
	"net"
	"slices"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/feature/files"
	"github.com/browserbroker/browserbroker/internal/feature/inspect"
	"github.com/browserbroker/browserbroker/internal/feature/jobs"
	"github.com/browserbroker/browserbroker/internal/feature/tunnel"
)

// wiring is what features build on, and add to, before the pool and the server start.
type wiring struct {
	stateDir   string
	dataDir    string // it may not exist yet
	stagingDir string
	private    []string // files and folders that no browser may read
	capacity   capacity
	log        *slog.Logger
	metrics    *metrics.Metrics
	grpc       net.Addr
	http       net.Addr

	launcher   *attach.Launcher // nil if the broker only attaches
	network    *tunnel.Hub
	files      *files.Service
	stored     *evidence.Store
	recordings *evidence.Recordings
	history    *jobs.Store
	people     *inspect.Leases
	pool       *pool.Config
	server     *server.Config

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
