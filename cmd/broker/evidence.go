package main

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/server"
	"github.com/browserbroker/browserbroker/internal/feature/evidence"
	"github.com/browserbroker/browserbroker/internal/feature/inspect"
	"github.com/browserbroker/browserbroker/internal/feature/web"
)

type evidenceConfig struct {
	recording evidence.Config
	retention evidence.Retention
}

func (c *evidenceConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(byteSize(&c.retention.Size, "2GiB"), "max-evidence-size", "how much evidence each tenant keeps; the oldest goes first")
	flags.Var(durationAtLeast(&c.retention.Age, "168h", time.Second), "max-evidence-age", "how long evidence is kept")
	flags.Var(byteSize(&c.recording.Memory, "256MiB"), "max-evidence-memory", "how much the recordings of running leases may hold together")
	flags.Var(byteSize(&c.recording.MaxBody, "2MiB"), "max-evidence-body", "the largest body of a request or response to keep")
	flags.Var(byteSize(&c.recording.MaxVideo, "256MiB"), "max-video-size", "the size at which a lease's video stops")
	flags.StringVar(&c.recording.FFmpeg, "ffmpeg-path", "ffmpeg", "the `executable` that encodes videos")
}

func (c *evidenceConfig) wire(w *wiring) error {
	store := evidence.NewStore(filepath.Join(w.dataDir, "evidence"), c.retention)
	c.recording.Store, c.recording.Scratch, c.recording.Log = store, w.stateDir, w.log
	recordings := evidence.New(c.recording)
	leases := inspect.New(recordings.Of)
	w.use(recordings.Feature(), leases.Feature())
	w.serve(store.API, leases.API, func(host *server.Server) server.API { return web.API(host, leases, store, w.log) })

	ctx, stop := context.WithCancel(context.Background())
	var sweeper sync.WaitGroup
	sweeper.Go(func() { store.Sweep(ctx) })
	w.onClose(func() {
		stop()
		sweeper.Wait()
	})
	return nil
}
