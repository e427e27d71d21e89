package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/internal/sys/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print brokerctl's version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(a.stdout, "brokerctl", version.String())
			return err
		},
	}
}
