package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/wire/paging"
	"github.com/browserbroker/browserbroker/internal/wire/words"
)

func (a *app) jobsCommand() *cobra.Command {
	cmd := newCommand("jobs [WORD...]", "List jobs, newest first, or those that have all the words")
	cmd.Example = "  brokerctl jobs failed acme/shop"
	output := addOutputFlag(cmd)
	limit := cmd.Flags().UintP("limit", "n", 50, "how many to list; 0 lists all")
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, query []string) error {
		request := &v1.ListJobsRequest{Query: strings.Join(query, " ")}
		list, err := paging.Read(ctx, broker.Jobs().ListJobs, request, int(*limit))
		if err != nil {
			return err
		}
		a.warnOfMissing(list.GetMissingReplicas())
		if list.GetNextPageToken() != "" {
			a.say("there are older jobs: raise --limit, or search")
		}
		return output.print(a.stdout, list, func(t *table) {
			t.row("ID", "TENANT", "STATE", "CREATED", "WAITED", "RAN", "SLOTS", "TESTS",
				"JOB", "SHARD", "REPOSITORY", "BRANCH", "COMMAND")
			for _, job := range byRun(list.GetJobs()) {
				labels := job.GetLabels()
				waited, ran := jobTimes(job)
				t.row(job.GetId(), job.GetTenant(), jobState(job), localTime(job.GetCreateTime()), waited, ran,
					job.GetSlots(), words.TestCounts(job.GetTests()),
					labels["job"], labels["shard"], labels["repository"], labels["branch"], job.GetCommand())
			}
		})
	})
	return cmd
}

func jobState(job *v1.Job) string {
	if number := cmp.Or(job.GetQueuePosition(), job.GetExitCode()); number != 0 {
		return fmt.Sprintf("%s (%d)", words.JobState(job), number)
	}
	return words.JobState(job)
}

// byRun moves the jobs of one CI run up to the newest of them, in the order of their shards.
func byRun(jobs []*v1.Job) []*v1.Job {
	runOf := func(job *v1.Job) string {
		if run := job.GetLabels()["run"]; run != "" {
			return job.GetTenant() + " " + job.GetLabels()["repository"] + " " + run
		}
		return job.GetId()
	}
	first := map[string]int{}
	for i, job := range slices.Backward(jobs) {
		first[runOf(job)] = i
	}
	return slices.SortedStableFunc(slices.Values(jobs), func(a, b *v1.Job) int {
		x, y := a.GetLabels()["shard"], b.GetLabels()["shard"]
		return cmp.Or(first[runOf(a)]-first[runOf(b)], len(x)-len(y), cmp.Compare(x, y))
	})
}

func jobTimes(job *v1.Job) (waited, ran string) {
	end := cmp.Or(job.GetEndTime(), timestamppb.Now())
	waited = seconds(cmp.Or(job.GetStartTime(), end).AsTime().Sub(job.GetCreateTime().AsTime())).String()
	if job.GetStartTime() != nil {
		ran = seconds(end.AsTime().Sub(job.GetStartTime().AsTime())).String()
	}
	return waited, ran
}

func (a *app) jobCommand() *cobra.Command {
	cmd := newCommand("job ID", "Show a job and its tests, the failed ones first")
	cmd.ValidArgsFunction = a.completing(jobIDs)
	output := addOutputFlag(cmd)
	cmd.Flags().Lookup("output").Usage = "table, or json for its tests"
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, args []string) error {
		found, err := broker.Jobs().GetJob(ctx, &v1.GetJobRequest{Id: args[0]})
		if err != nil {
			return err
		}
		all, err := paging.Read(ctx, broker.Jobs().ListTests, &v1.ListTestsRequest{JobId: args[0]}, 0)
		if err != nil {
			return err
		}
		return output.print(a.stdout, all, func(t *table) { jobRows(t, found, all.GetTests()) })
	})
	return cmd
}

func jobRows(t *table, found *v1.GetJobResponse, tests []*v1.Test) {
	job := found.GetJob()
	waited, ran := jobTimes(job)
	t.row("State:", strings.TrimSuffix(jobState(job)+": "+job.GetMessage(), ": "))
	t.row("Job:", job.GetLabels()["job"])
	t.row("Command:", job.GetCommand())
	t.row("Worker:", job.GetLabels()["worker"])
	t.row("Labels:", otherLabels(job.GetLabels()))
	t.row("Waited:", waited)
	t.row("Ran:", ran)
	for _, text := range job.GetCaveats() {
		t.row("Caveat:", text)
	}
	t.row("Web page:", found.GetWebUrl())
	if len(tests) == 0 {
		return
	}
	t.row()
	t.row("OUTCOME", "ATTEMPTS", "TEST", "EVIDENCE", "CAUSE")
	for _, test := range tests {
		attempt := words.Telling(test)
		cause, _, _ := strings.Cut(cmp.Or(attempt.GetPageError(), attempt.GetError()), "\n")
		name := testName(test.GetTitle(), test.GetFile())
		t.row(words.Outcome(test.GetOutcome()), len(test.GetAttempts()), name, attempt.GetEvidenceId(), cause)
	}
}

func testName(title, file string) string {
	if file == "" {
		return title
	}
	return title + " (" + file + ")"
}

func jobIDs(ctx context.Context, broker *client.Client) (ids []cobra.Completion) {
	list, _ := paging.Read(ctx, broker.Jobs().ListJobs, &v1.ListJobsRequest{}, 100)
	for _, job := range list.GetJobs() {
		ids = append(ids, cobra.CompletionWithDesc(job.GetId(), printable.Line(jobState(job)+" "+job.GetLabels()["job"])))
	}
	return ids
}
