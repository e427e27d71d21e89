package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
)

func (a *app) eventsCommand() *cobra.Command {
	cmd := newCommand("events", "Follow grants, refusals and ends of leases")
	cmd.Long = `Print a line for each event of a lease, from now until interrupted. If the broker goes away,
say so on stderr and wait for it. Events of that time are lost.`
	output := addOutputFlag(cmd)
	cmd.RunE = a.within(0, func(ctx context.Context, broker *client.Client, _ []string) error {
		for ever := false; ; time.Sleep(500 * time.Millisecond) {
			heard, err := a.followEvents(ctx, broker, *output)
			err, ever = broker.Explain(err), ever || heard
			if !ever || !errors.Is(err, client.ErrUnreachable) && !errors.Is(err, client.ErrDraining) {
				return err
			}
			if heard {
				a.say("events are lost until the broker is back: %v", err)
			}
		}
	})
	return cmd
}

func (a *app) followEvents(ctx context.Context, broker *client.Client, output format) (heard bool, err error) {
	stream, err := broker.Admin().WatchEvents(ctx, &v1.WatchEventsRequest{})
	for err == nil {
		var event *v1.WatchEventsResponse
		if event, err = stream.Recv(); err != nil {
			break
		}
		heard = true
		if output.name == "json" {
			err = printJSON(a.stdout, event, "")
		} else {
			_, err = fmt.Fprintln(a.stdout, printable.Line(eventLine(event)))
		}
	}
	return heard, err
}

func eventLine(event *v1.WatchEventsResponse) string {
	lease := event.GetLease()
	kind := fmt.Sprintf("%-9s", enumWord(event.GetKind(), "EVENT_KIND_"))
	words := []string{event.GetTime().AsTime().Local().Format(time.RFC3339), kind}
	add := func(key, value string) {
		if strings.ContainsAny(value, ` "=`) {
			value = strconv.Quote(value)
		}
		if value != "" {
			words = append(words, key+"="+value)
		}
	}
	add("lease", lease.GetId())
	add("tenant", lease.GetTenant())
	add("replica", event.GetReplica())
	add("reason", event.GetMessage())
	if event.GetKind() == v1.EventKind_EVENT_KIND_ENDED {
		add("reason", enumWord(lease.GetEnd().GetReason(), "END_REASON_"))
		add("held", event.GetTime().AsTime().Sub(lease.GetCreateTime().AsTime()).Round(time.Millisecond).String())
		add("detail", lease.GetEnd().GetMessage())
	}
	labels := lease.GetOptions().GetLabels()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		add("label", key+":"+labels[key])
	}
	return strings.TrimSpace(strings.Join(words, " "))
}
