package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/internal/sys/userstate"
)

// config is every setting. Features keep their own.
type config struct {
	network    networkConfig
	access     accessConfig
	fleet      fleetConfig
	browsers   browserConfig
	features   []wireFunc
	drivers    driverConfig
	leases     leaseConfig
	stateDir   string
	dataDir    string
	stagingDir string
	file       string // of --config
	log        logConfig
}

func (c *config) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("broker", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&c.file, configFlag, "", "a YAML `file` whose keys are the names of these flags")
	addGroup(flags, "Access", c.network.addFlags)
	addGroup(flags, "Access", c.access.addFlags)
	addGroup(flags, "Leases", c.leases.addFlags)
	c.addFeatures(flags)
	addGroup(flags, "Drivers", c.drivers.addFlags)
	addGroup(flags, "Fleet", c.fleet.addFlags)
	addGroup(flags, "Folders and the log", c.addFolderFlags)
	addGroup(flags, "Folders and the log", c.log.addFlags)
	return flags
}

func (c *config) addFolderFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.stateDir, "state-dir", "",
		"a private `folder` for the broker's own files (default: browserbroker in the user's state folder)")
	flags.StringVar(&c.dataDir, "data-dir", "", "the `folder` for what users store (default: data in the state folder)")
	flags.StringVar(&c.stagingDir, "staging-dir", "", "the `folder` in which files are staged (default: the state folder)")
}

// makeStateDir returns the absolute path of the state folder, which now exists.
func (c *config) makeStateDir() (string, error) {
	dir := c.stateDir
	if dir == "" {
		var err error
		if dir, err = userstate.Dir(); err != nil {
			return "", fmt.Errorf("no folder for the broker's state (%w): set --state-dir", err)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("cannot make the state folder (--state-dir): %w", err)
	}
	return filepath.Abs(dir)
}

type logConfig struct{ level, format string }

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
}

func (c *logConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(oneOf(&c.level, "info", "debug", "warn", "error"), "log-level",
		"the lowest `level` to log: debug, info, warn or error")
	flags.Var(oneOf(&c.format, "text", "json"), "log-format", "the `format` of the log on stderr: text or json")
}

func (c *logConfig) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[c.level]}
	if c.format == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (c *config) placeFolders(w *wiring) {
	w.dataDir, w.stagingDir = cmp.Or(c.dataDir, filepath.Join(w.stateDir, "data")), cmp.Or(c.stagingDir, w.stateDir)
	w.server.Disks = map[string]string{"state": w.stateDir, "data": w.dataDir, "staging": w.stagingDir}
	w.keepPrivate(w.stateDir, w.dataDir, c.file)
	if others, err := userstate.Dir(); err == nil {
		w.keepPrivate(others)
	}
	w.keepPrivate(c.stagingDir)
}
