package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/browserbroker/browserbroker/client"
	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/wire/optiontext"
)

// leaser acquires leases as the lease options say, and keeps the user informed.
type leaser struct {
	app     *app
	request *v1.Acquire         // the options that /cdp has too
	options client.LeaseOptions // the others
	noticed sync.Map            // the notices that have been shown
}

// newLeaser adds the lease options to cmd.
func (a *app) newLeaser(cmd *cobra.Command) *leaser {
	flags, request := optiontext.Flags()
	l := &leaser{app: a, request: request}
	request.Options.Labels["worker"], _ = os.Hostname()
	addCILabels(request.Options.Labels)
	flags.Func("ttl", "the `duration` for which a lease outlives this process or a network cut (default: the broker's)",
		positiveDuration(&l.options.TTL))
	flags.StringSliceVar(&l.options.Expose, "expose", nil,
		"a host `pattern` that pages reach through this machine, such as db, *.internal or api:8080; may be repeated")
	flags.StringArrayVar(&l.options.FileRoots, "file-root", nil, "a further `folder` for file: URLs; may be repeated")
	flags.BoolVar(&l.options.NoTunnel, "no-tunnel", false, "leave localhost to the browser's host")
	cmd.Flags().AddFlagSet(flags)
	return l
}

// Ask and Start make the leaser a client.Companion, which is how its request gets to the broker.
func (l *leaser) Ask(options *v1.LeaseOptions) { proto.Merge(options, l.request.GetOptions()) }

func (l *leaser) Start(_ context.Context, lease *client.Lease) (client.Attendant, error) {
	for _, notice := range lease.Grant().GetNotices() {
		l.sayOnce(notice)
	}
	return nil, nil
}

func positiveDuration(into *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil || *into <= 0 {
			return errors.New("want a duration above zero, such as 30s or 5m")
		}
		return nil
	}
}

// leaseOptions returns a copy, to which a launch adds its own.
func (l *leaser) leaseOptions() client.LeaseOptions {
	options := l.options
	options.Companions = []client.Companion{l}
	if wait := l.request.GetMaxWait(); wait != nil {
		options.MaxWait = cmp.Or(wait.AsDuration(), time.Nanosecond) // the SDK's 0 is the broker's limit
	}
	options.OnQueued = func(position int) { l.app.say("waiting for a browser: position %d in the queue", position) }
	options.OnWarning = func(text string) { l.app.say("%s", text) }
	options.OnLink = func(cause error) {
		if cause != nil {
			l.app.say("lost the link to the broker (%v); trying to resume the lease", cause)
		} else {
			l.app.say("resumed the lease")
		}
	}
	return options
}

func (l *leaser) sayOnce(notice string) {
	if _, shown := l.noticed.LoadOrStore(notice, true); !shown {
		l.app.say("%s", notice)
	}
}
