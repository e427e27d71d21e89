package emulation

import (
	"cmp"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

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
		return refuse.Invalid.Errorf("a viewport of %dx%d is over the limit of %d pixels (--max-screenshot-pixels)",
			size.Width, size.Height, maxPixels)
	}
	if options.Borrow && (wanted.Locale != "" || wanted.TimeZone != "") {
		return refuse.Unsupported.Errorf("a locale or a time zone cannot apply to a borrowed lease: Chrome sets them " +
			"for a whole process, which its tabs may share with the owner's. Leave them out, or do not --borrow")
	}
	return nil
}

// emulator gives a lease's pages, frames and workers its context options. They are defaults: a client's own override wins.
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
