package main

import (
	"fmt"

	"github.com/browserbroker/browserbroker/metrics"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/feature/files"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
)

type filesConfig struct {
	limits files.Limits
}

func (c *filesConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(byteSize(&c.limits.File, "4GiB"), "max-file-size", "the largest file that a lease may upload or download")
	flags.Var(byteSize(&c.limits.Lease, "8GiB"), "max-staged-size", "how much a lease may have staged on the broker's disk")
}

func (c *filesConfig) wire(w *wiring) error {
	onFull := metrics.WatchDisks(w.registry, w.server.Disks, hostinfo.DiskAvailable)
	service, err := files.Open(w.stagingDir, c.limits, onFull, w.log)
	if err != nil {
		return fmt.Errorf("--staging-dir: %w", err)
	}
	w.use(service.Feature())
	if w.pool.AllowFileURLs {
		w.use(files.HidePrivate(w.private))
	}
	w.server.Files = service
	w.onClose(service.Close)
	return nil
}
