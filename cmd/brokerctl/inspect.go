package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/sys/privatefile"
)

func (a *app) inspectCommand() *cobra.Command {
	cmd := newCommand("inspect ID", "Show a running lease's pages, and its latest console lines and requests")
	cmd.ValidArgsFunction = a.completing(leaseIDs)
	output := addOutputFlag(cmd)
	limit := cmd.Flags().Int32P("limit", "n", 20, "how many console lines, and how many requests, up to 200")
	cmd.RunE = a.within(callTimeout, func(ctx context.Context, broker *client.Client, args []string) error {
		report, err := broker.Inspect(ctx, args[0], *limit)
		if err != nil {
			return err
		}
		return output.print(a.stdout, report, func(t *table) { reportRows(t, report) })
	})
	return cmd
}

func reportRows(t *table, report *v1.InspectLeaseResponse) {
	clock := func(at *timestamppb.Timestamp) string { return at.AsTime().Local().Format("15:04:05.000") }
	number := func(n int32) string { return strings.TrimPrefix(strconv.Itoa(int(n)), "0") }
	t.row("PAGE", "STATE", "TITLE", "URL")
	for _, page := range report.GetPages() {
		state := page.GetProblem()
		if page.GetActive() {
			state = strings.TrimSuffix("active, "+state, ", ")
		}
		t.row(page.GetNumber(), state, fmt.Sprintf("%.80s", page.GetTitle()), page.GetUrl())
	}
	t.row()
	t.row("TIME", "PAGE", "LEVEL", "MESSAGE")
	for _, line := range report.GetConsole() {
		t.row(clock(line.GetTime()), number(line.GetPage()), line.GetLevel(), line.GetText())
	}
	t.row()
	t.row("TIME", "PAGE", "METHOD", "STATUS", "TOOK", "URL")
	for _, request := range report.GetRequests() {
		took := "pending"
		if request.GetDuration() != nil {
			took = request.GetDuration().AsDuration().Round(time.Millisecond).String()
		}
		t.row(clock(request.GetTime()), number(request.GetPage()), request.GetMethod(),
			cmp.Or(request.GetError(), number(request.GetStatus())), took, request.GetUrl())
	}
	if !report.GetRecorded() {
		t.row()
		t.row("This is what the open pages remember. --evidence adds earlier documents and pending requests.")
	}
}

func addPageFlag(cmd *cobra.Command, page *string) {
	cmd.Flags().StringVar(page, "page", "", "its `number` in inspect, or its target id (default: the active page)")
}

func (a *app) screenshotCommand() *cobra.Command {
	cmd := newCommand("screenshot ID", "Save a picture of a running lease's page")
	cmd.ValidArgsFunction = a.completing(leaseIDs)
	request := &v1.TakeScreenshotRequest{}
	addPageFlag(cmd, &request.Page)
	out := cmd.Flags().StringP("out", "o", "",
		"the `file` to write, a PNG unless it ends in .jpg, or - for standard output (default: ID.png)")
	_ = cmd.MarkFlagFilename("out")
	cmd.RunE = a.within(transferTimeout, func(ctx context.Context, broker *client.Client, args []string) error {
		path := cmp.Or(*out, args[0]+".png")
		request.Id, request.Jpeg = args[0], slices.Contains([]string{".jpg", ".jpeg"}, strings.ToLower(filepath.Ext(path)))
		picture, err := broker.Screenshot(ctx, request)
		if err != nil {
			return err
		}
		if path == "-" {
			return a.writeUntrusted(picture)
		}
		if err := privatefile.Write(path, picture); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
		_, err = fmt.Fprintln(a.stdout, printable.Line(path))
		return err
	})
	return cmd
}
