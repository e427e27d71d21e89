// Package emulation gives a lease's pages, frames and workers its context options. They are defaults: when a client
// sets an override of its own, the lease's gives way.
package emulation

import (
	"cmp"
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
)

// Feature applies context options. launchedZone is the time zone of launched browsers, if it is known.
func Feature(maxPixels int64, launchedZone string) pool.Feature {
	return pool.Feature{
		Prepare: func(request *pool.Request) error { return check(request.Options, maxPixels) },
		Join: func(ctx context.Context, l *pool.Lease) error {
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
			l.Scope.Use(scope.Hooks{Commands: e.rules()})
			return l.Scope.Watch(ctx, e.apply)
		},
	}
}

// seemFocused lets a background tab run as one in front does. Hidden, it gets no animation frames, which clients
// wait for before a click.
func seemFocused(w *scope.Watch) {
	if w.Target.IsPage() {
		w.Post("Emulation.setFocusEmulationEnabled", cdp.Params{"enabled": true}, nil)
	}
}

func check(options lease.Options, maxPixels int64) error {
	wanted := options.Context
	if size := wanted.Viewport; int64(size.Width)*int64(size.Height) > maxPixels {
		return lease.ErrInvalid.Errorf("a viewport of %dx%d is over the limit of %d pixels (--max-screenshot-pixels)",
			size.Width, size.Height, maxPixels)
	}
	if options.Borrow && (wanted.Locale != "" || wanted.TimeZone != "") {
		return lease.ErrUnsupported.Errorf("a locale or a time zone cannot apply to a borrowed lease: Chrome sets them " +
			"for a whole process, which its tabs may share with the owner's. Leave them out, or do not --borrow")
	}
	return nil
}

type emulator struct {
	scope     *scope.Scope
	options   lease.ContextOptions
	userAgent string // the browser's own
}

const (
	setMetrics   = "Emulation.setDeviceMetricsOverride"
	setLocale    = "Emulation.setLocaleOverride"
	setTimeZone  = "Emulation.setTimezoneOverride"
	setUserAgent = "Network.setUserAgentOverride" // workers have this one too
)

// override returns the parameters that set one of the lease's options on a target, or nil if there is none.
func (e *emulator) override(method string, w *scope.Watch) cdp.Params {
	switch o := e.options; {
	case method == setMetrics && o.Viewport != (lease.Viewport{}) && w.Target.IsPage():
		return cdp.Params{"width": o.Viewport.Width, "height": o.Viewport.Height, "deviceScaleFactor": 0, "mobile": false}
	case method == setLocale && o.Locale != "":
		return cdp.Params{"locale": o.Locale}
	case method == setTimeZone && o.TimeZone != "":
		return cdp.Params{"timezoneId": o.TimeZone}
	case method == setUserAgent && o.Locale != "":
		return cdp.Params{"userAgent": cmp.Or(o.UserAgent, e.userAgent), "acceptLanguage": cmp.Or(o.Languages, o.Locale)}
	case method == setUserAgent && o.UserAgent != "":
		return cdp.Params{"userAgent": o.UserAgent}
	}
	return nil
}

// apply ignores errors: a target that shares its process with another is told that the override is already there.
func (e *emulator) apply(w *scope.Watch) {
	for _, method := range []string{setMetrics, setLocale, setTimeZone, setUserAgent} {
		if params := e.override(method, w); params != nil {
			w.Post(method, params, nil)
		}
	}
}
