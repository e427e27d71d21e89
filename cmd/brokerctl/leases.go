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
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/wire/paging"
)

func (a *app) leasesCommand() *cobra.Command {
	cmd := newCommand("leases", "List leases, oldest first")
	output := addOutputFlag(cmd)
	cmd.RunE = a.within(callTimeout, func(ctx context.Context, broker *client.Client, _ []string) error {
		list, err := listLeases(ctx, broker)
		if err != nil {
			return err
		}
		a.warnOfMissing(list.GetMissingReplicas())
		return output.print(a.stdout, list, func(t *table) { leaseRows(t, list.GetLeases()) })
	})
	return cmd
}

func (a *app) warnOfMissing(replicas []*v1.MissingReplica) {
	for _, missing := range replicas {
		a.say("warning: the list lacks the replica %s, which did not answer: %s", missingName(missing), missing.GetError())
	}
}

func listLeases(ctx context.Context, broker *client.Client) (*v1.ListLeasesResponse, error) {
	return paging.Read(ctx, broker.Admin().ListLeases, &v1.ListLeasesRequest{}, 0)
}

// leaseRows has no column for the replica, whose name starts the id.
func leaseRows(t *table, leases []*v1.Lease) {
	hasTenant := func(l *v1.Lease) bool { return l.GetTenant() != "" && l.GetTenant() != auth.DefaultTenant }
	tenants := slices.ContainsFunc(leases, hasTenant)
	row := func(cells ...any) {
		if !tenants {
			cells = slices.Delete(cells, 1, 2)
		}
		t.row(cells...)
	}
	row("ID", "TENANT", "STATE", "WORKER", "JOB", "AGE", "BROWSER", "RUNG",
		"CONTEXTS", "PAGES", "CLIENTS", "CPU", "LABELS")
	for _, lease := range leases {
		labels := lease.GetOptions().GetLabels()
		row(lease.GetId(), lease.GetTenant(), leaseState(lease), labels["worker"], labels["job"],
			seconds(time.Since(lease.GetCreateTime().AsTime())), lease.GetBrowserId(), lease.GetRung(),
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

func (a *app) revokeCommand() *cobra.Command {
	cmd := newCommand("revoke ID", "End a lease")
	cmd.ValidArgsFunction = a.completing(leaseIDs)
	output := addOutputFlag(cmd)
	message := cmd.Flags().StringP("message", "m", "", "words for the lease's worker")
	cmd.RunE = a.within(callTimeout, func(ctx context.Context, broker *client.Client, args []string) error {
		response, err := broker.Admin().RevokeLease(ctx, &v1.RevokeLeaseRequest{Id: args[0], Message: *message})
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return output.print(a.stdout, response, func(t *table) { t.row("revoked " + args[0]) })
	})
	return cmd
}

func leaseIDs(ctx context.Context, broker *client.Client) (ids []cobra.Completion) {
	list, _ := listLeases(ctx, broker)
	for _, lease := range list.GetLeases() {
		labels := lease.GetOptions().GetLabels()
		ids = append(ids, cobra.CompletionWithDesc(lease.GetId(), printable.Line(labels["worker"]+" "+labels["job"])))
	}
	return ids
}
