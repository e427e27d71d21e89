package emulation

import (
	"slices"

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
