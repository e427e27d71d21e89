package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/words"
)

func (a *app) evidenceCommand() *cobra.Command {
	return newGroup("evidence", "Manage what leases with --evidence have left",
		a.evidenceListCommand(), a.evidenceGetCommand(), a.evidenceDeleteCommand())
}

func (a *app) evidenceListCommand() *cobra.Command {
	cmd := newCommand("list [WORD...]", "List evidence, newest first, or that which has all the words")
	output := addOutputFlag(cmd)
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, words []string) error {
		list, err := broker.FindEvidence(ctx, "", strings.Join(words, " "))
		if err != nil {
			return err
		}
		return output.print(a.stdout, &v1.ListEvidenceResponse{Evidence: list}, func(t *table) {
			t.row("ID", "TENANT", "ENDED", "OUTCOME", "WORKER", "JOB", "TEST", "SIZE", "LABELS")
			for _, e := range list {
				var size int64
				for _, file := range e.GetFiles() {
					size += file.GetSizeBytes()
				}
				t.row(e.GetId(), e.GetTenant(), localTime(e.GetEndTime()), outcome(e), e.GetLabels()["worker"],
					e.GetLabels()["job"], e.GetAttempt().GetTitle(), humanize.IBytes(uint64(size)), otherLabels(e.GetLabels()))
			}
		})
	})
	return cmd
}

func outcome(e *v1.Evidence) string {
	if e.GetEnd() == nil {
		return words.Outcome(e.GetAttempt().GetOutcome())
	}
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
	cmd := newCommand("get ID", "Copy evidence into a folder")
	cmd.ValidArgsFunction = a.completing(evidenceIDs)
	output := addOutputFlag(cmd)
	out := cmd.Flags().String("out", "", "the `folder` to write to (default: ./ID)")
	_ = cmd.MarkFlagDirname("out")
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, args []string) error {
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
	return cmd
}

func (a *app) evidenceDeleteCommand() *cobra.Command {
	cmd := newCommand("delete ID...", "Remove evidence")
	cmd.ValidArgsFunction = a.completing(evidenceIDs)
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, ids []string) error {
		for _, id := range ids {
			if err := broker.DeleteEvidence(ctx, id); err != nil {
				return err
			}
			_, _ = fmt.Fprintln(a.stdout, "deleted the evidence of", id) // the broker has found the id to be one
		}
		return nil
	})
	return cmd
}

func evidenceIDs(ctx context.Context, broker *client.Client) (ids []cobra.Completion) {
	list, _ := broker.Evidence(ctx)
	for _, e := range list {
		ids = append(ids, cobra.CompletionWithDesc(e.GetId(), outcome(e)))
	}
	return ids
}
