package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/remote"
	"github.com/browserbroker/browserbroker/cmd/brokerctl/internal/runners"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command with leased browsers",
		Long: `Run a command so that each Chrome that it launches is a lease. Playwright needs no change,
and CHROME_BIN, CHROME_PATH, PUPPETEER_EXECUTABLE_PATH and PATH name a stand-in for Chrome.
Each session or connection at ` + cdpVariable + `, ` + webDriverVariable + ` or
` + playwrightVariable + ` gets a lease too.

The command starts once its --slots are set aside. Signals and the exit code are passed on, and
stdout is the command's alone. Without a broker or without room, the exit code is 69.`,
		Example:           "  brokerctl run --slots 4 -- npx playwright test --workers 4",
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
	evidence, flags := newRunEvidence(cmd, leaser), addJobFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.strict && flags.fallback {
			return errors.New("--strict fails what --fallback local would run: choose one")
		}
		r := &runner{app: a, leaser: leaser, evidence: evidence, flags: flags}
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
	flags    *jobFlags

	job                     *client.Job
	tests                   *runners.Feed
	drivers                 *remote.Front
	distance                distance
	held                    heldLeases
	caveats                 caveats
	asked, leased, recorded atomic.Bool
	wanted                  atomic.Int32 // leases that are held or waited for
	standIns                standIns
	urls                    *localURLs
	watchers                sync.WaitGroup
}

func (r *runner) run(ctx context.Context, broker *client.Client, command []string) error {
	var err error
	if r.job, err = r.startJob(ctx, broker, command); err != nil {
		return r.withoutJob(err, command)
	}
	finishDraft := r.leaser.draftProfile()
	variables, err := r.serve(ctx, broker, command)
	defer r.stopServing()
	if err != nil {
		_, _ = r.job.Finish(ctx, 1) // or it would be listed as lost
		return err
	}

	stopFollowing := wait.Background(r.tests.Follow, func(ctx context.Context) { r.distance.measure(ctx, broker) })
	results := runners.WatchJUnit(r.flags.junit)
	code, started := r.app.runChild(r.standIns.Resolve(command[0]), command[1:], variables)
	if started && !r.asked.Load() && !r.standIns.Asked() {
		r.app.say("warning: %s never asked for a browser; it gets one by launching Chrome or $CHROME_BIN, "+
			"or by connecting to $%s", command[0], cdpVariable)
	}
	stopFollowing()
	if started {
		results.Report(r.job.Report, r.leaser.sayOnce)
		code = r.judge(code)
	}
	// Its URLs still serve, so that a client that outlived the command is told of the release.
	job, err := r.job.Finish(ctx, int(code))
	finishDraft(ctx, code)
	if err != nil {
		r.app.say("the broker was not told of the job's end, and keeps any evidence: %v", err)
	} else {
		r.conclude(ctx, broker, job)
	}
	if advice := r.distance.advice(); advice != "" && r.tests.SawPlaywright() {
		r.app.say("%s", advice)
	}
	return code
}

// serve starts all that the command can use, and returns the variables that lead there. stopServing must follow.
func (r *runner) serve(ctx context.Context, broker *client.Client, command []string) (variables []string, err error) {
	r.drivers = &remote.Front{Acquire: r.acquireDriver, Warn: r.leaser.sayOnce}
	if r.standIns, err = r.startStandIns(broker, command); err != nil {
		return nil, err
	}
	dir := r.standIns.dir.Path()
	if r.tests, err = runners.OpenFeed(dir, r.job, r.leaser.sayOnce); err != nil {
		return nil, err
	}
	r.drivers.Tests = r.tests
	scripts, err := runners.Install(dir)
	if err != nil {
		return nil, err
	}
	if runners.Displaces() {
		r.app.say("warning: %s is set, so the job will not know Playwright's tests", runners.ReporterVariable)
	}
	if r.urls, err = r.listen(ctx, broker); err != nil {
		return nil, err
	}
	return slices.Concat(r.standIns.Variables(), r.urls.variables(), scripts,
		[]string{client.AddressVariable + "=" + broker.Address(), r.held.open(dir), r.tests.Variable()}), nil
}

func (r *runner) stopServing() {
	if r.standIns.Host != nil {
		r.standIns.close()
	}
	if r.urls != nil {
		r.urls.Close()
	}
}

// acquire tells the user of a lease's end too, since few clients show why their connection ended.
func (r *runner) acquire(ctx context.Context, options client.LeaseOptions) (*client.Lease, error) {
	r.asked.Store(true)
	if r.evidence.byDefault && r.tests.Used() {
		options.Evidence = client.EvidenceOptions{Mode: client.EvidenceOnFailure, AwaitExitCode: true}
	}
	if options.Evidence.AwaitExitCode || r.leaser.request.Options.Evidence.AwaitExitCode {
		r.recorded.Store(true)
	}
	tell := options.OnQueued
	options.OnQueued = func(position int) {
		tell(position)
		if int(r.wanted.Load()) > r.flags.slots {
			const advice = "the command wants more browsers at once than its --slots %d: raise that, or run fewer workers"
			r.leaser.sayOnce(fmt.Sprintf(advice, r.flags.slots))
		}
	}
	warn := options.OnWarning
	options.OnWarning = func(text string) {
		r.caveats.sift(text)
		warn(text)
	}
	if options.Driver == nil {
		options.Companions = append(options.Companions, &r.distance)
	}
	r.wanted.Add(1)
	lease, err := r.job.Acquire(ctx, options)
	if err != nil {
		r.wanted.Add(-1)
		return nil, err
	}
	r.leased.Store(true)
	for _, notice := range lease.Grant().GetNotices() {
		r.caveats.sift(notice)
	}
	forget := r.held.add(lease.ID())
	r.watchers.Go(func() {
		<-lease.Done()
		forget()
		r.wanted.Add(-1)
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
