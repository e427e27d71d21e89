// Package ladder serves a launch in the cheapest way that gives the local result: by settings of the lease's own
// contexts and pages, or by a browser that was launched with its flags. Package launchflags says what each flag needs.
package ladder

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// Config is the same for all leases.
type Config struct {
	Policy    func(tenant string) launchflags.Policy
	Launcher  *attach.Launcher // nil if the broker only attaches
	HostFiles bool             // file: URLs name the broker's disk
	MaxPixels int64
}

type feature struct {
	Config
	standing []string // the flags of the browsers that are kept running
}

// Feature applies launch flags. Some become context options, so it comes before the feature that applies those.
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
	return func(ctx context.Context, l *pool.Lease) error {
		for _, notice := range append(notices, f.otherBuild(l)...) {
			l.Notice(notice)
		}
		return applyFlags(ctx, l, launch)
	}, nil
}
