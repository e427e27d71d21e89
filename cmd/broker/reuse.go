package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/feature/reuse"
)

type reuseConfig struct{ limits reuse.Limits }

func (c *reuseConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(durationAtLeast(&c.limits.IdleTime, "2m", time.Second), "reuse-idle-time",
		"how long a context waits for the next lease with its reuse key")
	flags.Var(intAtLeast(&c.limits.Uses, "200", 1), "reuse-count", "how many leases may use one context")
	flags.Var(intAtLeast(&c.limits.Idle, "64", 1), "max-reuse-contexts", "how many contexts may wait to be reused")
}

func (c *reuseConfig) wire(w *wiring) error {
	w.use(reuse.New(c.limits).Feature())
	return nil
}
