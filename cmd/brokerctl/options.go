package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/browserbroker/browserbroker/client"
	"github.com/browserbroker/browserbroker/internal/wire/optiontext"
)

// leaser acquires leases as the lease options say, and keeps the user informed.
type leaser struct {
	app         *app
	options     client.LeaseOptions
	worker, job string
	labels      map[string]string
	noticed     sync.Map // the notices that have been shown
}

// newLeaser adds the lease options to cmd.
func (a *app) newLeaser(cmd *cobra.Command) *leaser {
	l := &leaser{app: a, labels: map[string]string{}}
	o := &l.options
	flags := pflag.NewFlagSet("lease", pflag.ContinueOnError)
	flags.StringVar(&l.worker, "worker", "", "the `name` in the worker label (default: the host name)")
	flags.StringVar(&l.job, "job", "", "the `name` in the job label (default: from the CI system's variables)")
	flags.Func("label", "another label, as `KEY=VALUE`; may be repeated", func(text string) error { return optiontext.Label(l.labels, text) })
	flags.Func("ttl", "the `duration` for which a lease outlives this process or a network cut (default: the broker's)",
		positiveDuration(&o.TTL))
	flags.Func("max-wait", "the longest `duration` to wait in the queue (default: the broker's limit)",
		positiveDuration(&o.MaxWait))
	flags.StringSliceVar(&o.Expose, "expose", nil,
		"a host `pattern` that pages reach through this machine, such as db, *.internal or api:8080; may be repeated")
	flags.BoolVar(&o.NoTunnel, "no-tunnel", false, "leave localhost to the browser's host")
	flags.Func("viewport", "the size of pages, as `WIDTHxHEIGHT`", l.setViewport)
	flags.StringVar(&o.UserAgent, "user-agent", "", "the user agent of pages")
	flags.StringVar(&o.Locale, "locale", "", "the language of pages, such as de-CH")
	flags.StringVar(&o.TimeZone, "time-zone", "", "the time zone of pages, such as Europe/Zurich")
	flags.BoolVar(&o.Borrow, "borrow", false, "open tabs in the browser's default context, with its owner's logins")
	flags.BoolVar(&o.SharedTab, "shared-tab", false, "with --borrow, take a tab that the owner has shared through the extension")
	flags.BoolVar(&o.Exclusive, "exclusive", false, "take a launched browser of its own, where tracing and the clipboard work")
	flags.StringVar(&o.Profile, "profile", "", "start each context with the cookies and localStorage stored under this `name`")
	flags.BoolVar(&o.SaveProfile, "save-profile", false, "on a clean release, store the last context used as the --profile")
	flags.StringVar(&o.Reuse, "reuse", "", "take turns at one live default context with other leases that have this `key`")
	addEvidenceFlags(flags, &o.Evidence)
	cmd.Flags().AddFlagSet(flags)
	flags.VisitAll(func(flag *pflag.Flag) { _ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.NoFileCompletions) })
	return l
}

func (l *leaser) setViewport(text string) (err error) {
	l.options.Viewport.Width, l.options.Viewport.Height, err = optiontext.Viewport(text)
	return err
}

func positiveDuration(into *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil || *into <= 0 {
			return errors.New("want a duration above zero, such as 30s or 5m")
		}
		return nil
	}
}

func (l *leaser) allLabels() map[string]string {
	host, _ := os.Hostname()
	labels := maps.Clone(l.labels)
	labels["worker"] = cmp.Or(l.worker, labels["worker"], host)
	if job := cmp.Or(l.job, labels["job"], ciJob()); job != "" {
		labels["job"] = job
	}
	return labels
}

// ciJobs lists, for each CI system, the variables that hold a job's name and its run's number.
var ciJobs = [][2]string{
	{"GITHUB_JOB", "GITHUB_RUN_ID"},
	{"CI_JOB_NAME", "CI_JOB_ID"}, // GitLab
	{"BUILDKITE_PIPELINE_SLUG", "BUILDKITE_BUILD_NUMBER"},
	{"CIRCLE_JOB", "CIRCLE_BUILD_NUM"},
	{"SYSTEM_JOBDISPLAYNAME", "BUILD_BUILDID"}, // Azure Pipelines
	{"JOB_NAME", "BUILD_NUMBER"},               // Jenkins
}

func ciJob() string {
	for _, variables := range ciJobs {
		if name, number := os.Getenv(variables[0]), os.Getenv(variables[1]); name != "" && number != "" {
			return fmt.Sprintf("%.100s #%.20s", name, number) // a default must not break the broker's limit on labels
		}
	}
	return ""
}

func (l *leaser) acquire(ctx context.Context, broker *client.Client) (*client.Lease, error) {
	return l.acquireWith(ctx, broker, l.options)
}

// acquireWith takes a changed copy of l.options.
func (l *leaser) acquireWith(ctx context.Context, broker *client.Client, options client.LeaseOptions) (*client.Lease, error) {
	options.Labels = l.allLabels()
	options.OnQueued = func(position int) { l.app.say("waiting for a browser: position %d in the queue", position) }
	options.OnWarning = func(text string) { l.app.say("%s", text) }
	options.OnLink = func(cause error) {
		if cause != nil {
			l.app.say("lost the link to the broker (%v); trying to resume the lease", cause)
		} else {
			l.app.say("resumed the lease")
		}
	}
	lease, err := broker.Acquire(ctx, options)
	if err != nil {
		return nil, err
	}
	for _, notice := range lease.Grant().GetNotices() {
		l.sayOnce(notice)
	}
	return lease, nil
}

func (l *leaser) sayOnce(notice string) {
	if _, shown := l.noticed.LoadOrStore(notice, true); !shown {
		l.app.say("%s", notice)
	}
}
