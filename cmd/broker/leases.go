package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/sessions"
)

type leaseConfig struct {
	limits       sessions.Config
	drainTimeout time.Duration
}

func (c *leaseConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(intAtLeast(&c.limits.MaxLeases, "", 1), "max-leases",
		"how many leases to serve at once (default: what memory and the descriptor limit allow)")
	flags.Var(intAtLeast(&c.limits.MaxQueue, "1000", 0), "max-queue", "how many workers may wait for a lease, if the descriptor limit allows")
	flags.Var(durationAtLeast(&c.limits.MaxWait, "10m", 0), "max-wait", "how long a worker may wait for a lease")
	flags.Var(durationAtLeast(&c.limits.TTL, "30s", sessions.MinTTL), "lease-ttl",
		"how long a lease outlives its worker's last message")
	flags.Var(durationAtLeast(&c.limits.MaxTTL, "1h", sessions.MinTTL), "max-lease-ttl",
		"the longest TTL that a worker may ask for")
	flags.Var(durationAtLeast(&c.limits.MaxAge, "0s", 0), "max-lease-age", "end a lease that is held for this long (0: never)")
	flags.Var(durationAtLeast(&c.drainTimeout, "5m", 0), "drain-timeout",
		"how long running leases may go on after SIGTERM or brokerctl drain")
}
