package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/auth"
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
		list, err := a.listLeases(cmd.Context())
		if err != nil {
			return err
		}
		for _, missing := range list.GetMissingReplicas() {
			a.say("warning: the list lacks the replica %s, which did not answer: %s", missingName(missing), missing.GetError())
		}
		return output.print(a.stdout, list, func(t *table) { leaseRows(t, list.GetLeases()) })
	}
	return cmd
}

// listLeases reads every page.
func (a *app) listLeases(ctx context.Context) (*v1.ListLeasesResponse, error) {
	all := &v1.ListLeasesResponse{}
	return all, a.ask(ctx, func(ctx context.Context, broker *client.Client) error {
		for request := new(v1.ListLeasesRequest); ; {
			page, err := broker.Admin().ListLeases(ctx, request)
			all.Leases = append(all.Leases, page.GetLeases()...)
			for _, missing := range page.GetMissingReplicas() {
				if !slices.ContainsFunc(all.MissingReplicas, func(m *v1.MissingReplica) bool { return m.GetAddress() == missing.GetAddress() }) {
					all.MissingReplicas = append(all.MissingReplicas, missing)
				}
			}
			request.PageToken = page.GetNextPageToken()
			if request.PageToken == "" {
				return err
			}
		}
	})
}

// leaseRows has no column for the replica, whose name starts the id.
func leaseRows(t *table, leases []*v1.Lease) {
	tenants := slices.ContainsFunc(leases, func(l *v1.Lease) bool { return l.GetTenant() != "" && l.GetTenant() != auth.DefaultTenant })
	row := func(cells ...any) {
		if !tenants {
			cells = slices.Delete(cells, 1, 2)
		}
		t.row(cells...)
	}
	row("ID", "TENANT", "STATE", "WORKER", "JOB", "AGE", "BROWSER", "CONTEXTS", "PAGES", "CLIENTS", "CPU", "LABELS")
	for _, lease := range leases {
		labels := lease.GetOptions().GetLabels()
		row(lease.GetId(), lease.GetTenant(), leaseState(lease), labels["worker"], labels["job"],
			seconds(time.Since(lease.GetCreateTime().AsTime())), lease.GetBrowserId(),
			lease.GetContexts(), lease.GetPages(), lease.GetConnections(), cpuTime(lease), otherLabels(labels))
	}
}

func cpuTime(lease *v1.Lease) string {
	if lease.GetCpuTime() == nil {
		return ""
	}
	return fmt.Sprintf("%.1fs", lease.GetCpuTime().AsDuration().Seconds())
}

func leaseState(lease *v1.Lease) string {
	switch {
	case lease.GetState() == v1.LeaseState_LEASE_STATE_ENDING:
		return "ending (" + enumWord(lease.GetEnd().GetReason(), "END_REASON_") + ")"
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
