package main

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
)

const urlVariable = "BROKER_CDP_URL"

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command with leased browsers",
		Long: `Run a command so that each Chrome that it launches is a lease. Playwright needs no change,
and CHROME_BIN, CHROME_PATH, PUPPETEER_EXECUTABLE_PATH and PATH name a stand-in for Chrome.
Each connection to the ws:// URL in ` + urlVariable + ` gets a lease too.

Signals and the exit code are passed on, and stdout is the command's alone.`,
		Example:           "  brokerctl run -- npx playwright test",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("no command to run, as in: brokerctl run -- npm test")
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false) // flags after the command are its own
	leaser := a.newLeaser(cmd)
	evidence := newRunEvidence(cmd, leaser)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r := &runner{app: a, leaser: leaser, evidence: evidence}
		defer r.watchers.Wait() // after withBroker has ended every lease
		return a.withBroker(func(broker *client.Client) error { return r.run(cmd.Context(), broker, args) })
	}
	return cmd
}

// runner is one `brokerctl run`.
type runner struct {
	app      *app
	leaser   *leaser
	evidence *runEvidence
	held     heldLeases
	asked    atomic.Bool
	watchers sync.WaitGroup
}

func (r *runner) run(ctx context.Context, broker *client.Client, command []string) error {
	// Without a broker, one clear error now is better than a failure in every test.
	checking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ready, err := broker.Ready(checking)
	if err == nil && !ready {
		err = broker.AwaitDrain(ctx, r.leaser.leaseOptions())
	}
	if err != nil {
		return err
	}
	finishDraft := r.leaser.draftProfile()
	server, err := broker.Listen(func(ctx context.Context) (*client.Lease, error) {
		lease, err := r.acquire(ctx, broker, r.leaser.leaseOptions())
		if err != nil && ctx.Err() == nil && !errors.Is(err, client.ErrClosed) {
			r.app.say("no lease: %v", err)
		}
		return lease, err
	})
	if err != nil {
		return err
	}
	defer server.Close()
	standIns, err := r.startStandIns(broker, command)
	if err != nil {
		return err
	}
	defer standIns.close()

	variables := append(standIns.Variables(), urlVariable+"="+server.URL(), client.AddressVariable+"="+broker.Address())
	variables = append(variables, r.held.open(standIns.dir.Path()))
	code, started := r.app.runChild(standIns.Resolve(command[0]), command[1:], variables)
	if started && !r.asked.Load() && !standIns.Asked() {
		r.app.say("warning: %s never asked for a browser; it gets one by launching Chrome or $CHROME_BIN, "+
			"or by connecting to $%s", command[0], urlVariable)
	}
	_ = broker.Close() // first, so that a client that outlived the command is told of the release
	finishDraft(ctx, code)
	r.evidence.finish(ctx, code)
	return code
}

// acquire tells the user of a lease's end too, since few clients show why their connection ended.
func (r *runner) acquire(ctx context.Context, broker *client.Client, options client.LeaseOptions) (*client.Lease, error) {
	r.asked.Store(true)
	lease, err := broker.Acquire(ctx, options)
	if err != nil {
		return nil, err
	}
	r.evidence.add(lease)
	forget := r.held.add(lease.ID())
	r.watchers.Go(func() {
		<-lease.Done()
		forget()
		if !errors.Is(lease.Err(), client.ErrReleased) {
			r.app.say("%s: %v", lease.ID(), lease.Err())
		}
	})
	return lease, nil
}

// draftProfile has leases save to a draft, until finish is told how the command ended. A command that is killed or
// fails closes its connections like one that succeeds, and its half-done login must not replace a good one.
func (l *leaser) draftProfile() (finish func(context.Context, exitCode)) {
	options := l.request.Options
	if !options.SaveProfile || options.Profile == "" {
		return func(context.Context, exitCode) {}
	}
	name, draft := options.Profile, rand.Text()
	options.ProfileDraft = draft
	return func(ctx context.Context, code exitCode) {
		var found bool
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		err := l.app.withBroker(func(broker *client.Client) (err error) {
			found, err = broker.FinishProfileDraft(ctx, name, draft, code == 0)
			return err
		})
		switch {
		case code != 0:
			l.app.say("the profile %q was not saved, since the command failed", name)
		case err != nil:
			l.app.say("the profile %q was not saved: %v", name, err)
		case !found:
			l.app.say("the profile %q was not saved, since no lease left a state for it", name)
		}
	}
}
