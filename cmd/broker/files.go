package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/files"
)

type filesConfig struct {
	dir    string
	limits files.Limits
}

func (c *filesConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(byteSize(&c.limits.File, "4GiB"), "max-file-size", "the largest file that a lease may upload or download")
	flags.Var(byteSize(&c.limits.Lease, "8GiB"), "max-staged-size", "how much a lease may have staged on the broker's disk")
	flags.StringVar(&c.dir, "staging-dir", "", "the `folder` in which files are staged (default: the state folder)")
}

func (c *filesConfig) wire(w *wiring) error {
	service, err := files.Open(cmp.Or(c.dir, w.stateDir), c.limits, w.log)
	if err != nil {
		return fmt.Errorf("--staging-dir: %w", err)
	}
	w.use(service.Feature())
	w.server.Files = service
	w.onClose(service.Close)
	return nil
}
