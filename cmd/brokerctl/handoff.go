package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
)

func (a *app) handoffCommand() *cobra.Command {
	cmd := newCommand("handoff [ID]", "Ask for a person to take over a lease, and wait")
	cmd.Long = `Ask for a person to take over a lease's mouse and keyboard on the broker's web page.
It exits with 0 once they have handed back, and with 1 if the lease ends or the time is up.
Under "brokerctl run" with one browser open, the ID can be left out.`
	cmd.Example = `  brokerctl handoff "$id" -m "Please finish the login"`
	cmd.ValidArgsFunction = a.completing(leaseIDs)
	message := cmd.Flags().StringP("message", "m", "", "what the person should do")
	timeout := 15 * time.Minute
	cmd.Flags().Func("timeout", "the longest `duration` to wait (default 15m)", positiveDuration(&timeout))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := namedOrOwnLease(args)
		if err != nil {
			return err
		}
		// Not a deadline, which gRPC would pass on, so that the broker could report it first and in other words.
		ctx, cancel := context.WithCancelCause(cmd.Context())
		defer cancel(nil)
		late := fmt.Errorf("nobody handed the lease back within %s (--timeout)", timeout)
		defer time.AfterFunc(timeout, func() { cancel(late) }).Stop()
		return a.withBroker(func(broker *client.Client) error {
			var said string
			err := broker.AwaitHandoff(ctx, id, *message, func(news *v1.AwaitHandoffResponse) {
				line := "waiting for a person at " + cmp.Or(news.GetUrl(), "the broker's web page")
				if handoff := news.GetHandoff(); handoff.GetTaken() {
					line = cmp.Or(handoff.GetTakenBy(), "a person") + " has taken over"
				}
				if line != said {
					said = line
					a.say("%s", line)
				}
			})
			if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			a.say("the lease has been handed back")
			return nil
		})
	}
	return cmd
}
