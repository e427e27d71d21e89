package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/paging"
	"github.com/browserbroker/browserbroker/internal/wire/words"
)

func (a *app) testsCommand() *cobra.Command {
	cmd := newCommand("tests [WORD...]", "List how tests have done across jobs, or those that have all the words")
	cmd.Example = "  brokerctl tests --flaky --repository acme/shop --since 7d"
	output, flags := addOutputFlag(cmd), cmd.Flags()
	request := &v1.ListTestHistoryRequest{StartTime: timestamppb.New(time.Now().AddDate(0, 0, -30))}
	flags.BoolVar(&request.Flaky, "flaky", false, "list only tests that were flaky, the flakiest first")
	flags.StringVar(&request.Repository, "repository", "", "list only the tests of this repository's jobs, by its `name`")
	addSpanFlags(cmd, &request.StartTime, &request.EndTime)
	limit := flags.UintP("limit", "n", 100, "how many to list; 0 lists all")
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, query []string) error {
		request.Query = strings.Join(query, " ")
		list, err := paging.Read(ctx, broker.Jobs().ListTestHistory, request, int(*limit))
		if err != nil {
			return err
		}
		a.warnOfMissing(list.GetMissingReplicas())
		if list.GetNextPageToken() != "" {
			a.say("there are more tests: raise --limit, or search")
		}
		return output.print(a.stdout, list, func(t *table) {
			t.row("RUNS", "FAILED", "FLAKY", "SECONDS", "LAST", "REPOSITORY", "TEST")
			for _, test := range list.GetTests() {
				t.row(test.GetRuns(), test.GetFailures(), test.GetFlakyRuns(), tenths(test.GetMeanSeconds()),
					words.Outcome(test.GetLastOutcome()), test.GetRepository(), testName(test.GetTitle(), test.GetFile()))
			}
		})
	})
	return cmd
}
