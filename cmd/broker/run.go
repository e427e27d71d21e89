package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/internal/feature/install"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/sys/version"
)

const (
	// disposalGrace is how long a stopping broker waits for the browser to confirm that its leases are gone.
	disposalGrace = 15 * time.Second
	// farewellGrace is how long it then waits for workers to read how their leases ended.
	farewellGrace = 2 * time.Second
)

// run serves until a signal or a failure, and cleans up after either.
func run(c *config) error {
	log := c.log.logger()
	slog.SetDefault(log) // for package contain
	stops, stopListening := listenForStops()
	defer stopListening()

	if err := errors.Join(c.access.check(c.network), c.fleet.check(c.network, &c.access)); err != nil {
		return err
	}
	grpcListener, httpListener, err := c.network.listen()
	if err != nil {
		return err
	}
	defer grpcListener.Close()
	defer httpListener.Close()
	stateDir, err := c.makeStateDir()
	if err != nil {
		return err
	}

	registry := prometheus.NewRegistry()
	recorded := metrics.New(registry)
	w := &wiring{
		stateDir: stateDir, log: log,
		metrics: recorded, grpc: grpcListener.Addr(), http: httpListener.Addr(),
		pool: &pool.Config{},
		server: &server.Config{
			GRPC: grpcListener, HTTP: httpListener, AdvertiseURL: c.network.advertise, Events: &sessions.Events{},
			DrainTimeout: c.leases.drainTimeout, Metrics: recorded, Gatherer: registry, Log: log,
		},
	}
	defer w.close()
	c.placeFolders(w)
	recorded.WatchDisks(w.server.Disks, hostinfo.DiskAvailable)
	w.capacity = c.leases.capacity(log)
	w.server.MaxConnections = w.capacity.connections
	access, err := c.access.load(w, &c.fleet)
	if err != nil {
		return err
	}
	w.serve(install.Config{Address: c.network.advertiseGRPC, Listener: w.grpc}.API)
	for _, wire := range c.features {
		if err := wire(w); err != nil {
			return err
		}
	}

	// The browsers outlive the first signal, so it may cancel their context only while they start.
	starting, cancel := context.WithCancel(context.Background())
	defer cancel()
	started := context.AfterFunc(stops.drain, cancel)
	browsers, err := pool.Start(starting, *w.pool)
	started()
	if err != nil && starting.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	defer browsers.Close()

	limits := c.leases.limits
	limits.MaxLeases, limits.MaxQueue, limits.Events = w.capacity.leases, w.capacity.queue, w.server.Events
	if peers := c.fleet.start(w, c.access.behindProxy); peers != nil {
		defer peers.Close()
		w.server.Fleet, limits.IDPrefix = peers, string(peers.ID())
	}
	leases := sessions.New(limits, c.drivers.wire(w, browsers), w.metrics, log)
	defer access.follow(leases)()
	w.server.Leases, w.server.Browsers = leases, browsers
	api := server.Start(*w.server)
	log.Info("listening", "grpc", addressOf(grpcListener).String(), "http", addressOf(httpListener).String(),
		"max_leases", limits.MaxLeases, "state_dir", stateDir, "version", version.String())

	select {
	case err = <-browsers.Failed():
	case err = <-api.Failed():
	case <-stops.drain.Done():
		api.AwaitDrain(stops.now)
	case <-leases.Draining(): // through the API
		api.AwaitDrain(stops.now)
	}
	api.EndDrain()
	shutDown(stops.hurry, leases, api, log)
	return err
}

func shutDown(hurry context.Context, leases *sessions.Manager, api *server.Server, log *slog.Logger) {
	log.Info("stopping")
	ctx, cancel := context.WithTimeout(hurry, disposalGrace)
	defer cancel()
	if err := leases.Shutdown(ctx); err != nil {
		log.Warn("stopping without waiting longer", "error", err)
	}
	ctx, cancel = context.WithTimeout(hurry, farewellGrace)
	defer cancel()
	api.Stop(ctx)
}

// stops are ended by the first, the second and the third signal.
type stops struct{ drain, now, hurry context.Context }

func listenForStops() (s stops, stopListening func()) {
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed log pipe must not kill the broker and its leases. Unlike Ignore, this is not inherited by the browser.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var steps [3]context.CancelFunc
	s.drain, steps[0] = context.WithCancel(context.Background())
	s.now, steps[1] = context.WithCancel(context.Background())
	s.hurry, steps[2] = context.WithCancel(context.Background())
	go func() {
		for _, step := range steps {
			<-signals
			step()
		}
	}()
	return s, func() {
		signal.Stop(signals)
		close(signals)
		<-s.hurry.Done()
	}
}
