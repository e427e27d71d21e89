// Command broker shares browsers between many workers, each in isolated contexts of its own.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/internal/standin"
	"github.com/browserbroker/browserbroker/internal/sys/confine"
	"github.com/browserbroker/browserbroker/internal/sys/jail"
	"github.com/browserbroker/browserbroker/internal/sys/pid1"
	"github.com/browserbroker/browserbroker/internal/sys/tuning"
	"github.com/browserbroker/browserbroker/internal/sys/version"
)

func main() {
	confine.Main()
	jail.Main()
	standin.Main()
	err := pid1.Supervise()
	if err == nil {
		tuning.ForRelay()
		tuning.ForThroughput()
		err = newCommand(run).Execute()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "broker:", err)
		os.Exit(1)
	}
}

func newCommand(run func(*config) error) *cobra.Command {
	c := &config{}
	command := &cobra.Command{
		Use:   "broker",
		Short: "Share browsers between many workers",
		Long: `Launches a browser, or attaches to one, and leases isolated contexts in it to workers.

Every flag is also a variable (--max-leases is BROKER_MAX_LEASES) and a key in the
--config file (max-leases). A flag wins over a variable, and a variable over the file.

SIGTERM or Ctrl-C lets running leases finish first. A second one stops at once.

"broker service install" with the same flags starts a broker whenever you log in.`,
		Version:           version.String(),
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	// Cobra adds --help and --version to the command's own set, and those are not settings.
	settings := c.flags()
	command.Flags().SortFlags = false
	command.Flags().AddFlagSet(settings)
	command.SetUsageFunc(usage)
	command.AddCommand(serviceCommand(), driversCommand())
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w (see broker --help)", err)
	})
	command.RunE = func(*cobra.Command, []string) error {
		if err := loadSettings(settings); err != nil {
			return err
		}
		return run(c)
	}
	return command
}
