package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/feature/emulation"
	"github.com/browserbroker/browserbroker/internal/sys/localzone"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

type emulationConfig struct{ allowed []string }

func (c *emulationConfig) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&c.allowed, "allow-browser-flag", nil,
		"a Chrome `flag` that workers may launch with, as --name or --name=value (repeatable)")
}

func (c *emulationConfig) wire(w *wiring) error {
	policy, err := launchflags.NewPolicy(c.allowed)
	if err != nil {
		return fmt.Errorf("--allow-browser-flag: %w", err)
	}
	feature, err := emulation.Feature(emulation.Config{Policy: policy, MaxPixels: w.pool.Scope.Limits.Pixels, LaunchedZone: localzone.Name()})
	w.use(feature)
	return err
}
