package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
)

func (a *app) revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke ID",
		Short: "End a lease",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one lease by its id, as `brokerctl leases` shows it")
			}
			return nil
		},
		ValidArgsFunction: a.completeLeaseID,
	}
	output := addOutputFlag(cmd)
	message := cmd.Flags().StringP("message", "m", "", "words for the lease's worker")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.ask(cmd.Context(), func(ctx context.Context, broker *client.Client) error {
			response, err := broker.Admin().RevokeLease(ctx, &v1.RevokeLeaseRequest{Id: args[0], Message: *message})
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return output.print(a.stdout, response, func(t *table) { t.row("revoked " + args[0]) })
		})
	}
	return cmd
}

func (a *app) completeLeaseID(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	list, _ := a.listLeases(ctx) // a prompt has no place for an error
	var ids []cobra.Completion
	for _, lease := range list.GetLeases() {
		if labels := lease.GetOptions().GetLabels(); strings.HasPrefix(lease.GetId(), prefix) {
			description := printable.Line(labels["worker"] + " " + labels["job"])
			ids = append(ids, cobra.CompletionWithDesc(lease.GetId(), description))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
