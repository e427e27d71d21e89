package emulation

import (
	"cmp"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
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

// emulator gives a lease's pages, frames and workers its context options. A client's own override wins.
type emulator struct {
	scope     scope.Access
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

// rules let a client's overrides win. Chrome keeps each session's apart, and does not let the later one win.
func (e *emulator) rules() map[string]scope.Rule {
	rules := map[string]scope.Rule{}
	if e.options.TimeZone != "" {
		rules[setTimeZone] = e.yieldProcess("timezoneId", e.options.TimeZone)
	}
	if e.options.Locale != "" {
		rules[setLocale] = e.yieldProcess("locale", e.options.Locale)
	}
	if e.options.Locale != "" || e.options.UserAgent != "" {
		rules[setUserAgent], rules["Emulation.setUserAgentOverride"] = e.yieldUserAgent, e.yieldUserAgent
	}
	if e.options.Viewport != (lease.Viewport{}) {
		rules["Emulation.clearDeviceMetricsOverride"] = e.restoreViewport
	}
	return rules
}

// inContext lists the broker's sessions in the command's context.
func (e *emulator) inContext(c *scope.Command) []*scope.Watch {
	return slices.DeleteFunc(e.scope.Watches(), func(w *scope.Watch) bool { return w.Target.Context != c.ContextID })
}

// onTarget lists the broker's sessions on the command's own target.
func (e *emulator) onTarget(c *scope.Command) []*scope.Watch {
	return slices.DeleteFunc(e.scope.Watches(), func(w *scope.Watch) bool { return w.Target.ID != c.TargetID })
}

// yieldProcess is for a setting that a renderer process takes from one session only. CDP does not tell which targets
// share a process, so all of the context let go, and afterwards those in other processes take it up again.
func (e *emulator) yieldProcess(key, leases string) scope.Rule {
	return func(c *scope.Command) error {
		if c.Params.String(key) == "" {
			c.Params.Set(key, leases) // the client goes back to the default
		}
		for _, w := range e.inContext(c) {
			w.Post(c.Method, cdp.Params{key: ""}, nil)
		}
		c.OnDone(func() {
			for _, w := range e.inContext(c) {
				w.Post(c.Method, e.override(c.Method, w), nil)
			}
		})
		return nil
	}
}

func (e *emulator) yieldUserAgent(c *scope.Command) error {
	for _, w := range e.onTarget(c) {
		own := e.override(setUserAgent, w)
		for key, value := range own {
			if c.Params.String(key) == "" {
				c.Params.Set(key, value)
			}
		}
		w.Post(setUserAgent, cdp.Params{"userAgent": ""}, nil)
		accepted := false
		c.OnResult(func(*envelope.Object) { accepted = true })
		c.OnDone(func() {
			if !accepted {
				w.Post(setUserAgent, own, nil)
			}
		})
	}
	return nil
}

func (e *emulator) restoreViewport(c *scope.Command) error {
	c.OnResult(func(*envelope.Object) {
		for _, w := range e.onTarget(c) {
			if params := e.override(setMetrics, w); params != nil {
				w.Post("Emulation.clearDeviceMetricsOverride", nil, nil) // Chrome skips a repeat of the same metrics
				w.Post(setMetrics, params, nil)
			}
		}
	})
	return nil
}
