package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
)

func (a *app) drainCommand() *cobra.Command {
	cmd := newCommand("drain [flags]", "Stop a broker once its running leases have ended")
	cmd.Long = `Have a broker take no new leases, send its waiting workers elsewhere, and exit when its running
leases have ended or its --drain-timeout has passed. Progress is shown until then. Leaving
early does not undo the drain. Exits with 1 if the broker had to cut anything off.`
	request := &v1.DrainRequest{}
	cmd.Flags().StringVar(&request.Replica, "replica", "", "in a fleet, the `name` that brokerctl status shows")
	wait := cmd.Flags().Bool("wait", true, "follow the drain to its end")
	cmd.RunE = a.within(0, func(ctx context.Context, broker *client.Client, _ []string) error {
		return broker.Explain(a.followDrain(ctx, broker, request, *wait))
	})
	return cmd
}

// followDrain never asks twice: a second request could reach the replica's successor, and drain that too.
func (a *app) followDrain(ctx context.Context, broker *client.Client, request *v1.DrainRequest, wait bool) error {
	stream, err := broker.Admin().Drain(ctx, request)
	for began := false; err == nil; began = true {
		var news *v1.DrainResponse
		if news, err = stream.Recv(); err != nil && began {
			// The cause is not wrapped, since the advice to start a broker does not apply.
			return errors.New("the drain goes on, and `brokerctl status` shows it, but this view of it is lost: " +
				broker.Explain(err).Error())
		} else if err != nil {
			break
		}
		name, left := printable.Line(cmp.Or(news.GetReplica(), broker.Address())), news.GetProgress()
		switch {
		case !news.GetDone():
			_, err = fmt.Fprintf(a.stdout, "%s: %s\n", name, drainState(left))
		case left.GetLeases()+left.GetRelays() > 0:
			return errors.New(name + " stopped waiting, and cut off " + drainLoad(left))
		default:
			_, err = fmt.Fprintf(a.stdout, "%s: drained\n", name)
		}
		if news.GetDone() || !wait {
			break
		}
	}
	return err
}

func drainState(progress *v1.DrainProgress) string {
	left := seconds(time.Until(progress.GetDeadline().AsTime()))
	return fmt.Sprintf("draining, %s to go, for at most %s", drainLoad(progress), left)
}

func drainLoad(progress *v1.DrainProgress) string {
	load := english.Plural(int(progress.GetLeases()), "lease", "")
	if progress.GetRelays() > 0 {
		load += " and " + english.Plural(int(progress.GetRelays()), "relayed connection", "")
	}
	return load
}
