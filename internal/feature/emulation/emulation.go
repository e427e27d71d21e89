// Package emulation makes a lease's pages look as its context options and launch flags ask: by a browser that was
// launched with the flags, or by settings of its own contexts and pages. Package launchflags says which flag needs which.
package emulation

import (
	"cmp"
	"context"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// Config is the same for all leases.
type Config struct {
	Policy       func(tenant string) launchflags.Policy
	Launcher     *attach.Launcher // nil if the broker only attaches
	HostFiles    bool             // file: URLs name the broker's disk
	MaxPixels    int64
	LaunchedZone string // the time zone of launched browsers, if it is known
}

type feature struct {
	Config
	standing []string // the flags of the browsers that are kept running
}

// Feature applies launch flags and context options.
func Feature(config Config) pool.Feature {
	standing, _ := launchflags.Policy{}.Classify(launchflags.Default) // the table is made from them
	f := &feature{config, standing.Browser}
	return pool.Feature{Prepare: f.prepare}
}

func (f *feature) prepare(request *pool.Request) (pool.Join, error) {
	launch, notices, err := f.climb(request)
	if err == nil {
		err = f.readFlags(request, launch)
	}
	if err != nil {
		return nil, err
	}
	if err := check(request.Options, f.MaxPixels); err != nil {
		return nil, err
	}
	return func(ctx context.Context, l *pool.Lease) error {
		for _, notice := range append(notices, f.otherBuild(l)...) {
			l.Notice(notice)
		}
		if err := applyFlags(ctx, l, launch); err != nil {
			return err
		}
		return f.applyOptions(ctx, l)
	}, nil
}

func (f *feature) applyOptions(ctx context.Context, l *pool.Lease) error {
	options := l.Options.Context
	if !l.Options.Borrow {
		options.TimeZone = cmp.Or(options.TimeZone, l.Options.WorkerTimeZone)
	} else if err := l.Scope.Watch(ctx, seemFocused); err != nil {
		return err
	}
	if l.Browser.Launched() && options.TimeZone == f.LaunchedZone {
		options.TimeZone = "" // watching each page costs time
	}
	if options == (lease.ContextOptions{}) {
		return nil
	}
	e := &emulator{scope: l.Scope, options: options, userAgent: l.Browser.Version().UserAgent}
	l.Scope.Use(scope.Hooks{Observe: e.rules()})
	return l.Scope.Watch(ctx, e.apply)
}
