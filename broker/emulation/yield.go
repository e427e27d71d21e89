package emulation

import (
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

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

// each calls f for the broker's sessions in the command's context, and says which is on the command's own target.
// It needs the browser's lock.
func (e *emulator) each(c *scope.Command, f func(w *scope.Watch, own bool)) {
	for w := range e.scope.Watches() {
		if w.Target.Context == c.ContextID {
			f(w, w.Target.ID == c.TargetID)
		}
	}
}

// yieldProcess is for a setting that a renderer process takes from one session only. CDP does not tell which targets
// share a process, so all of the context let go, and afterwards those in other processes take it up again.
func (e *emulator) yieldProcess(key, leases string) scope.Rule {
	return func(c *scope.Command) error {
		if c.Params.String(key) == "" {
			c.Params.Set(key, leases) // the client goes back to the default
		}
		e.scope.Locked(func() {
			e.each(c, func(w *scope.Watch, _ bool) { w.Post(c.Method, cdp.Params{key: ""}, nil) })
		})
		c.OnReply(func() {
			e.each(c, func(w *scope.Watch, _ bool) { w.Post(c.Method, e.override(c.Method, w), nil) })
		})
		return nil
	}
}

func (e *emulator) yieldUserAgent(c *scope.Command) error {
	e.scope.Locked(func() {
		e.each(c, func(w *scope.Watch, own bool) {
			if !own {
				return
			}
			for key, value := range e.override(setUserAgent, w) {
				if c.Params.String(key) == "" {
					c.Params.Set(key, value)
				}
			}
			w.Post(setUserAgent, cdp.Params{"userAgent": ""}, nil)
		})
	})
	return nil
}

func (e *emulator) restoreViewport(c *scope.Command) error {
	c.OnResult(func(*envelope.Object) {
		e.each(c, func(w *scope.Watch, own bool) {
			if params := e.override(setMetrics, w); own && params != nil {
				w.Post("Emulation.clearDeviceMetricsOverride", nil, nil) // Chrome skips a repeat of the same metrics
				w.Post(setMetrics, params, nil)
			}
		})
	})
	return nil
}
