package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/wire/paging"
)

// usageGroups are the values of --by, in the order of the API's UsageGroup.
var usageGroups = []string{"tenant", "repository", "job", "day"}

func (a *app) usageCommand() *cobra.Command {
	cmd := newCommand("usage", "Sum lease time, CPU time, queue wait and failures")
	cmd.Example = "  brokerctl usage --by repository --since 2027-01-01 --until 2027-02-01 -o csv"
	output := addOutputFlag(cmd, "csv")
	request := &v1.GetUsageRequest{StartTime: timestamppb.New(time.Now().AddDate(0, 0, -30))}
	addChoice(cmd, "by", "`what` to sum by: tenant (the default), repository, job or day", usageGroups,
		func(place int) { request.Group = v1.UsageGroup(place) })
	addSpanFlags(cmd, &request.StartTime, &request.EndTime)
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, _ []string) error {
		all, err := paging.Read(ctx, broker.Jobs().GetUsage, request, 0)
		if err != nil {
			return err
		}
		a.warnOfMissing(all.GetMissingReplicas())
		rows := usageRows(request.GetGroup(), all.GetUsage())
		if output.name == "csv" {
			return writeCSV(a.stdout, rows)
		}
		return output.print(a.stdout, all, func(t *table) {
			for _, row := range rows {
				t.row(row...)
			}
		})
	})
	return cmd
}

func addSpanFlags(cmd *cobra.Command, start, end **timestamppb.Timestamp) {
	cmd.Flags().Func("since", "from `when`: a UTC date, an RFC 3339 time, or a duration ago (default 30d)", moment(start))
	cmd.Flags().Func("until", "until before `when` (default: now)", moment(end))
}

func moment(into **timestamppb.Timestamp) func(string) error {
	return func(text string) error {
		if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
			*into = timestamppb.New(time.Now().AddDate(0, 0, -int(days)))
			return nil
		}
		if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
			*into = timestamppb.New(time.Now().Add(-ago))
			return nil
		}
		for _, layout := range []string{time.DateOnly, time.RFC3339} {
			if at, err := time.Parse(layout, text); err == nil {
				*into = timestamppb.New(at)
				return nil
			}
		}
		return errors.New("want a date such as 2027-01-31, a time such as 2027-01-31T08:00:00Z, " +
			"or a duration such as 24h or 30d")
	}
}

// tenths is a number of seconds, as it is shown.
type tenths float64

func (t tenths) String() string { return fmt.Sprintf("%.1f", float64(t)) }

// usageRows starts with the headings.
func usageRows(group v1.UsageGroup, sums []*v1.Usage) [][]any {
	names := func(tenant, repository, job, jobID, day string) []any {
		return [][]any{{tenant}, {tenant, repository}, {tenant, repository, job, jobID}, {tenant, day}}[group]
	}
	rows := [][]any{append(names("TENANT", "REPOSITORY", "JOB", "JOB_ID", "DAY"),
		"JOBS", "FAILED_JOBS", "FAILED_TESTS", "LEASES", "FAILED_LEASES",
		"LEASE_SECONDS", "CPU_SECONDS", "WAIT_SECONDS", "SLOT_SECONDS")}
	for _, u := range sums {
		rows = append(rows, append(names(u.GetTenant(), u.GetRepository(), u.GetJob(), u.GetJobId(), u.GetDay()),
			u.GetJobs(), u.GetFailedJobs(), u.GetFailedTests(), u.GetLeases(), u.GetFailedLeases(),
			tenths(u.GetLeaseSeconds()), tenths(u.GetCpuSeconds()), tenths(u.GetWaitSeconds()), tenths(u.GetSlotSeconds())))
	}
	return rows
}

func writeCSV(w io.Writer, rows [][]any) error {
	records := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			if text, isText := cell.(string); isText {
				cell = inSpreadsheet(text)
			}
			records[i] = append(records[i], fmt.Sprint(cell))
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// formulaStart also follows a semicolon, at which a spreadsheet in many countries starts a new cell.
var formulaStart = regexp.MustCompile(`(^|;)([\s\pZ"]*[=+\-@＝＋－＠])`)

// inSpreadsheet puts an apostrophe before what would be taken for a formula.
func inSpreadsheet(text string) string {
	return formulaStart.ReplaceAllString(printable.Line(text), "$1'$2")
}
