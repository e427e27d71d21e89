package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

func (a *app) leasesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "leases",
		Short:             "List leases, oldest first",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		leases, err := a.listLeases(cmd.Context())
		if err != nil {
			return err
		}
		return output.print(a.stdout, &v1.ListLeasesResponse{Leases: leases}, func(t *table) { leaseRows(t, leases) })
	}
	return cmd
}

// listLeases reads every page.
func (a *app) listLeases(ctx context.Context) (leases []*v1.Lease, err error) {
	err = a.ask(ctx, func(ctx context.Context, broker *client.Client) error {
		for request := new(v1.ListLeasesRequest); ; {
			page, err := broker.Admin().ListLeases(ctx, request)
			leases = append(leases, page.GetLeases()...)
			if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
				return err
			}
		}
	})
	return leases, err
}

func leaseRows(t *table, leases []*v1.Lease) {
	t.row("ID", "STATE", "WORKER", "JOB", "AGE", "BROWSER", "CONTEXTS", "PAGES", "CLIENTS", "LABELS")
	for _, lease := range leases {
		labels := lease.GetOptions().GetLabels()
		t.row(lease.GetId(), leaseState(lease), labels["worker"], labels["job"],
			seconds(time.Since(lease.GetCreateTime().AsTime())), lease.GetBrowserId(),
			lease.GetContexts(), lease.GetPages(), lease.GetConnections(), otherLabels(labels))
	}
}

func leaseState(lease *v1.Lease) string {
	switch {
	case lease.GetState() == v1.LeaseState_LEASE_STATE_ENDING:
		return "ending (" + strings.ToLower(strings.TrimPrefix(lease.GetEnd().GetReason().String(), "END_REASON_")) + ")"
	case lease.GetOptions().GetBorrow():
		return "active (borrowed)"
	}
	return "active"
}

func otherLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if key != "worker" && key != "job" {
			pairs = append(pairs, key+"="+labels[key])
		}
	}
	return strings.Join(pairs, ",")
}
