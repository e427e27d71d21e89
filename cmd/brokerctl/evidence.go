package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

// evidenceTimeout allows for one lease's longest video on a slow link.
const evidenceTimeout = 15 * time.Minute

func addEvidenceFlags(flags *pflag.FlagSet, o *client.EvidenceOptions) {
	modes := map[string]v1.EvidenceMode{"off": client.EvidenceOff, "on-failure": client.EvidenceOnFailure, "always": client.EvidenceAlways}
	flags.Func("evidence", "`when` to keep the pages' console, requests and last screenshots: off (the default), on-failure or always",
		func(word string) error {
			var known bool
			o.Mode, known = modes[word]
			if !known {
				return errors.New("want off, on-failure or always")
			}
			return nil
		})
	flags.BoolVar(&o.Bodies, "evidence-bodies", false, "with --evidence, also keep the bodies of requests and responses")
	flags.BoolVar(&o.Video, "video", false, "with --evidence, also keep a video of the active page")
}

func (a *app) evidenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "evidence",
		Short: "Manage what leases with --evidence have left",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.evidenceListCommand(), a.evidenceGetCommand(), a.evidenceDeleteCommand())
	return cmd
}

func (a *app) evidenceListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List evidence, newest first", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addOutputFlag(cmd)
	cmd.RunE = a.withTransfer(func(ctx context.Context, broker *client.Client, _ []string) error {
		list, err := broker.Evidence(ctx)
		if err != nil {
			return err
		}
		return output.print(a.stdout, &v1.ListEvidenceResponse{Evidence: list}, func(t *table) {
			t.row("ID", "TENANT", "ENDED", "OUTCOME", "WORKER", "JOB", "SIZE", "LABELS")
			for _, e := range list {
				var size int64
				for _, file := range e.GetFiles() {
					size += file.GetSizeBytes()
				}
				t.row(e.GetId(), e.GetTenant(), e.GetEndTime().AsTime().Local().Format(time.DateTime), outcome(e),
					e.GetLabels()["worker"], e.GetLabels()["job"], humanize.IBytes(uint64(size)), otherLabels(e.GetLabels()))
			}
		})
	})
	return cmd
}

func outcome(e *v1.Evidence) string {
	if e.GetEnd().GetReason() == v1.EndReason_END_REASON_UNSPECIFIED {
		return "unreadable"
	}
	reason := enumWord(e.GetEnd().GetReason(), "END_REASON_")
	if e.ExitCode != nil {
		return fmt.Sprintf("%s, exit code %d", reason, e.GetExitCode())
	}
	return reason
}

func (a *app) evidenceGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get ID", Short: "Copy a lease's evidence into a folder", Args: argsAsInUse(1, 1),
		ValidArgsFunction: a.completeEvidenceID,
	}
	output := addOutputFlag(cmd)
	out := cmd.Flags().String("out", "", "the `folder` to write to (default: ./ID)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), evidenceTimeout)
		defer cancel()
		return a.withBroker(func(broker *client.Client) error {
			dir := cmp.Or(*out, args[0])
			e, err := broker.FetchEvidence(ctx, args[0], dir)
			if err != nil {
				return err
			}
			a.sayAll(e.GetNotes())
			return output.print(a.stdout, &v1.GetEvidenceResponse{Evidence: e}, func(t *table) {
				for _, file := range e.GetFiles() {
					t.row(filepath.Join(dir, file.GetName()), humanize.IBytes(uint64(file.GetSizeBytes())))
				}
			})
		})
	}
	return cmd
}

func (a *app) evidenceDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use: "delete ID...", Short: "Remove the evidence of leases", Args: argsAsInUse(1, 10_000),
		ValidArgsFunction: a.completeEvidenceID,
		RunE: a.withTransfer(func(ctx context.Context, broker *client.Client, ids []string) error {
			for _, id := range ids {
				if err := broker.DeleteEvidence(ctx, id); err != nil {
					return err
				}
				_, _ = fmt.Fprintln(a.stdout, "deleted the evidence of", id) // the broker has found the id to be one
			}
			return nil
		}),
	}
}

func (a *app) completeEvidenceID(cmd *cobra.Command, _ []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	_ = a.withBroker(func(broker *client.Client) error { // a prompt has no place for an error
		list, err := broker.Evidence(ctx)
		for _, e := range list {
			ids = append(ids, cobra.CompletionWithDesc(e.GetId(), outcome(e)))
		}
		return err
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}
