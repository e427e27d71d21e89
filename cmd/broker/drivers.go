package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/internal/feature/driver"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
)

// driverConfig comes after the features that its leases use.
type driverConfig struct {
	service  driver.Service
	packages driver.Packages
}

const driverDirFlag = "driver-dir"

func (c *driverConfig) addFlags(flags *pflag.FlagSet) {
	flags.Var(durationAtLeast(&c.service.IdleTime, "5m", time.Second), "webdriver-idle-time",
		"end a WebDriver session whose client is silent for this long")
	flags.StringVar(&c.packages.Dir, driverDirFlag, "",
		"the `folder` for the versions of Playwright's server (default: drivers in the state folder)")
	flags.BoolVar(&c.packages.NoDownloads, "no-driver-downloads", false, "serve only the installed versions of Playwright")
	flags.BoolVar(&c.service.AllowUnconfined, "allow-unconfined-drivers", false,
		"run geckodriver and Playwright's server where they cannot be confined, so that clients can reach this host")
}

func (c *driverConfig) placePackages(stateDir string) *driver.Packages {
	c.packages.Dir = confine.Resolve(cmp.Or(c.packages.Dir, filepath.Join(stateDir, "drivers")))
	return &c.packages
}

// wire puts the drivers before the pool.
func (c *driverConfig) wire(w *wiring, browsers *pool.Pool) *driver.Service {
	s := &c.service
	s.Packages, s.Pool, s.Builds, s.Private = c.placePackages(w.stateDir), browsers, w.server.Builds, w.private
	s.Network, s.Files, s.Evidence, s.People = w.network, w.files, w.recordings, w.people
	s.ServerIdleTime, s.Log = w.pool.IdleTime, w.log
	w.server.Drivers = s
	w.serve(s.API)
	w.onClose(s.Close)
	return s
}

func driversCommand() *cobra.Command {
	c := &config{}
	settings := c.flags()
	install := &cobra.Command{
		Use:     "install VERSION... [BROWSER...]",
		Short:   "Install versions of Playwright's server, and their builds of Firefox or WebKit",
		Example: "  broker drivers install 1.62 1.66 firefox webkit",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := loadSettings(settings); err != nil {
				return err
			}
			return c.installDrivers(cmd.OutOrStdout(), args)
		},
	}
	for _, name := range []string{configFlag, "state-dir", driverDirFlag} {
		install.Flags().AddFlag(settings.Lookup(name))
	}
	command := &cobra.Command{Use: "drivers", Short: "Install Playwright's server ahead of need", Args: cobra.NoArgs}
	command.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	command.SetUsageFunc(new(cobra.Command).UsageFunc())
	command.AddCommand(install)
	return command
}

var withoutPatch = regexp.MustCompile(`^(\d+\.\d+)\.\d+$`)

func (c *config) installDrivers(out io.Writer, words []string) (err error) {
	var versions, browsers []string
	for _, word := range words {
		if word == "firefox" || word == "webkit" {
			browsers = append(browsers, word)
		} else {
			versions = append(versions, withoutPatch.ReplaceAllString(word, "$1"))
		}
	}
	if len(versions) == 0 {
		return errors.New("name a version of Playwright, such as 1.62: each has builds of its own")
	}
	var stateDir string
	if c.drivers.packages.Dir == "" {
		if stateDir, err = c.makeStateDir(); err != nil {
			return err
		}
	}
	packages := c.drivers.placePackages(stateDir)
	for _, version := range versions {
		if err := packages.Install(version); err != nil {
			return fmt.Errorf("installing Playwright %s: %w", version, err)
		}
		if len(browsers) > 0 {
			builds := packages.InstallBrowsers(version, browsers)
			builds.Stdout, builds.Stderr = out, os.Stderr
			if err := builds.Run(); err != nil {
				return fmt.Errorf("installing the builds of Playwright %s: %w", version, err)
			}
		}
		_, _ = fmt.Fprintf(out, "Playwright %s is installed in %s\n", version, packages.Dir)
	}
	return nil
}
