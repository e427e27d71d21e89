package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
)

// releaseTimeout is how long brokerctl waits for the broker to confirm a release.
const releaseTimeout = 5 * time.Second

func (a *app) leaseCommand() *cobra.Command {
	cmd := newCommand("lease [flags]", "Hold one lease and print its CDP URL")
	cmd.Long = `Hold one lease and print one line, {"id": "...", "cdpUrl": "ws://..."}.

SIGINT or SIGTERM releases the lease, and so does a client's Browser.close.
Any other end exits with 1 and the reason.`
	leaser := a.newLeaser(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), withHangup(os.Interrupt, syscall.SIGTERM)...)
		defer stop()
		context.AfterFunc(ctx, stop) // a second signal ends the process at once
		return a.withBroker(func(broker *client.Client) error {
			lease, err := broker.Acquire(ctx, leaser.leaseOptions())
			if err != nil && ctx.Err() != nil {
				return errors.New("stopped before a lease was granted")
			} else if err != nil {
				return err
			}
			return a.hold(ctx, lease)
		})
	}
	return cmd
}

func (a *app) hold(ctx context.Context, lease *client.Lease) error {
	url, err := lease.Listen()
	if err != nil {
		return err
	}
	line := struct {
		ID     string `json:"id"`
		CDPURL string `json:"cdpUrl"`
	}{lease.ID(), url}
	if err := json.NewEncoder(a.stdout).Encode(line); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-lease.Done():
	}
	return release(ctx, lease)
}

// release works even when ctx has ended.
func release(ctx context.Context, lease *client.Lease) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout+lease.SaveTime())
	defer cancel()
	return lease.Release(ctx)
}

// withHangup adds SIGHUP, except under nohup.
func withHangup(signals ...os.Signal) []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return signals
	}
	return append(signals, syscall.SIGHUP)
}
