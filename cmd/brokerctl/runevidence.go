package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
)

// runEvidence is the evidence of one `brokerctl run`. A command that fails releases its leases like one that succeeds,
// so the broker keeps all of it until it is told the exit code.
type runEvidence struct {
	leaser *leaser
	dir    string

	mu     sync.Mutex
	leases []string
}

func newRunEvidence(cmd *cobra.Command, l *leaser) *runEvidence {
	e := &runEvidence{leaser: l}
	cmd.Flags().StringVar(&e.dir, "evidence-dir", "",
		"the `folder` into which to fetch the evidence that is kept; it implies --evidence on-failure")
	_ = cmd.MarkFlagDirname("evidence-dir")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return e.prepare(cmd.Flags().Changed("evidence")) }
	return e
}

// prepare finds mistakes before the command runs, and not when it has failed.
func (e *runEvidence) prepare(modeGiven bool) error {
	options := e.leaser.request.Options.Evidence
	if e.dir != "" && !modeGiven {
		options.Mode = client.EvidenceOnFailure
	}
	options.AwaitExitCode = options.Mode != client.EvidenceOff
	if options.AwaitExitCode && e.dir != "" {
		if err := os.MkdirAll(e.dir, 0o700); err != nil {
			return fmt.Errorf("--evidence-dir: %w", err)
		}
	}
	if !options.AwaitExitCode && (e.dir != "" || options.Video || options.Bodies) {
		return errors.New("--evidence-dir, --evidence-bodies and --video need --evidence on-failure or --evidence always")
	}
	return nil
}

func (e *runEvidence) add(lease *client.Lease) {
	if e.leaser.request.Options.Evidence.AwaitExitCode {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.leases = append(e.leases, lease.ID())
	}
}

// finish follows the end of every lease. Nothing here changes the exit code.
func (e *runEvidence) finish(ctx context.Context, code exitCode) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.leases) == 0 {
		return
	}
	app := e.leaser.app
	err := app.withBroker(func(broker *client.Client) error {
		for _, id := range e.leases {
			if err := e.finishLease(ctx, broker, id, code); errors.Is(err, client.ErrUnreachable) {
				return err
			} else if err != nil {
				app.say("no evidence of %s: %v", id, err)
			}
		}
		return nil
	})
	if err != nil {
		app.say("any evidence stays on the broker: %v", err)
	}
}

func (e *runEvidence) finishLease(ctx context.Context, broker *client.Client, id string, code exitCode) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	asking, stop := context.WithTimeout(ctx, 3*callTimeout) // the broker may still be writing it
	defer stop()
	switch kept, err := broker.FinishEvidence(asking, id, int(code)); {
	case kept == nil:
		return err
	case e.dir == "":
		e.leaser.app.say("the broker keeps evidence: brokerctl evidence get %s", id)
		return nil
	}
	dir := filepath.Join(e.dir, filepath.Base(id))
	if _, err := broker.FetchEvidence(ctx, id, dir); err != nil {
		return err
	}
	e.leaser.app.say("the evidence of %s is in %s", id, dir)
	return nil
}
