package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/clientflags"
	"github.com/browserbroker/browserbroker/launchflags"
)

type clientFlagsConfig struct{ allowed []string }

func (c *clientFlagsConfig) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&c.allowed, "allow-browser-flag", nil,
		"a Chrome `flag` that workers may launch with, as --name or --name=value (repeatable)")
}

func (c *clientFlagsConfig) wire(w *wiring) error {
	policy, err := launchflags.NewPolicy(c.allowed)
	if err != nil {
		return fmt.Errorf("--allow-browser-flag: %w", err)
	}
	feature, err := clientflags.Feature(policy, w.pool.Scope.Limits.Pixels)
	w.use(feature)
	return err
}
