// Package emulation gives a lease's pages the viewport, user agent, locale and time zone of its options.
package emulation

import (
	"cmp"
	"context"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
)

// Feature applies context options. launchedZone is the time zone of launched browsers, if it is known.
func Feature(maxPixels int64, launchedZone string) pool.Feature {
	join := func(ctx context.Context, l *pool.Lease) error { return applyOptions(ctx, l, launchedZone) }
	return pool.Feature{Prepare: func(request *pool.Request) (pool.Join, error) {
		return join, check(request.Options, maxPixels)
	}}
}

func applyOptions(ctx context.Context, l *pool.Lease, launchedZone string) error {
	options := l.Options.Context
	if !l.Options.Borrow {
		options.TimeZone = cmp.Or(options.TimeZone, l.Options.WorkerTimeZone)
	} else if err := l.Scope.Watch(ctx, seemFocused); err != nil {
		return err
	}
	if l.Browser.Launched() && options.TimeZone == launchedZone {
		options.TimeZone = "" // watching each page costs time
	}
	if options == (lease.ContextOptions{}) {
		return nil
	}
	e := &emulator{scope: l.Scope, options: options, userAgent: l.Browser.Version().UserAgent}
	l.Scope.Use(scope.Hooks{Observe: e.rules()})
	return l.Scope.Watch(ctx, e.apply)
}
