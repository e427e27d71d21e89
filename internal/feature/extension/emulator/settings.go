package emulator

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// In Chrome, what a session enables or overrides is its own and ends with it. Here each session holds its settings,
// and the real session has a setting for as long as anyone holds it.

// setting is something that one command turns on and another, or the same with other parameters, turns off.
type setting struct {
	on, off   string
	offParams string // JSON; empty for none
	// combine gives the parameters that serve all who hold it. Without it they do not matter once it is on.
	combine func([]*hold) any
	// by is the parameter that tells apart several settings of one command.
	by string
	// restarts is set where Chrome refuses to turn it on twice.
	restarts bool
}

// hold is one session's wish for a setting.
type hold struct {
	setting *setting
	session *session
	params  *envelope.Object
	hears   bool // the setting's events go to it

	unacked int             // screencast frames
	skipped json.RawMessage // the newest frame that it had no room for
}

func override(on, off, offParams string) *setting {
	return &setting{on: on, off: off, offParams: offParams, combine: newest}
}

func toggle(method, offParams string) *setting { return override(method, method, offParams) }

func newest(holds []*hold) any { return holds[len(holds)-1].params }

func allHeaders(holds []*hold) any {
	headers := map[string]json.RawMessage{}
	for _, h := range holds {
		maps.Copy(headers, envelope.Read[map[string]json.RawMessage](h.params.Raw("headers")))
	}
	return map[string]any{"headers": headers}
}

const (
	addBinding      = "Runtime.addBinding"
	enableFetch     = "Fetch.enable"
	lifecycleEvents = "Page.setLifecycleEventsEnabled"
	startScreencast = "Page.startScreencast"
	setUserAgent    = "Network.setUserAgentOverride"
)

// settings has, by their commands, those that are not a plain X.enable and X.disable.
var settings = index(
	&setting{on: addBinding, off: "Runtime.removeBinding", by: "name"},
	&setting{on: enableFetch, off: "Fetch.disable", combine: allPatterns},
	&setting{on: lifecycleEvents, off: lifecycleEvents, offParams: `{"enabled":false}`},
	&setting{on: startScreencast, off: "Page.stopScreencast", combine: largest, restarts: true},
	&setting{
		on: "Network.setExtraHTTPHeaders", off: "Network.setExtraHTTPHeaders", offParams: `{"headers":{}}`,
		combine: allHeaders,
	},
	override("DeviceOrientation.setDeviceOrientationOverride", "DeviceOrientation.clearDeviceOrientationOverride", ""),
	override("Emulation.setDeviceMetricsOverride", "Emulation.clearDeviceMetricsOverride", ""),
	override("Emulation.setGeolocationOverride", "Emulation.clearGeolocationOverride", ""),
	override("Emulation.setIdleOverride", "Emulation.clearIdleOverride", ""),
	toggle("Debugger.setPauseOnExceptions", `{"state":"none"}`),
	toggle("Emulation.setAutoDarkModeOverride", `{}`),
	toggle("Emulation.setCPUThrottlingRate", `{"rate":1}`),
	toggle("Emulation.setDefaultBackgroundColorOverride", `{}`),
	toggle("Emulation.setEmulatedMedia", `{}`),
	toggle("Emulation.setEmulatedVisionDeficiency", `{"type":"none"}`),
	toggle("Emulation.setFocusEmulationEnabled", `{"enabled":false}`),
	toggle("Emulation.setLocaleOverride", `{}`),
	toggle("Emulation.setScriptExecutionDisabled", `{"value":false}`),
	toggle("Emulation.setScrollbarsHidden", `{"hidden":false}`),
	toggle("Emulation.setTimezoneOverride", `{"timezoneId":""}`),
	toggle("Emulation.setTouchEmulationEnabled", `{"enabled":false}`),
	toggle("Input.setIgnoreInputEvents", `{"ignore":false}`),
	toggle("Input.setInterceptDrags", `{"enabled":false}`),
	toggle("Network.emulateNetworkConditions",
		`{"offline":false,"latency":0,"downloadThroughput":-1,"uploadThroughput":-1}`),
	toggle("Network.setBlockedURLs", `{"urls":[]}`),
	toggle("Network.setBypassServiceWorker", `{"bypass":false}`),
	toggle("Network.setCacheDisabled", `{"cacheDisabled":false}`),
	toggle(setUserAgent, `{"userAgent":""}`),
	toggle("Page.setBypassCSP", `{"enabled":false}`),
	toggle("Page.setInterceptFileChooserDialog", `{"enabled":false}`),
)

func index(list ...*setting) map[string]*setting {
	byMethod := map[string]*setting{}
	for _, s := range list {
		byMethod[s.on], byMethod[s.off] = s, s
	}
	byMethod["Emulation.setUserAgentOverride"] = byMethod[setUserAgent] // two names of one command
	return byMethod
}

// sharedCommand is the handler of a command that concerns the other sessions of its target, if it is one.
func sharedCommand(method string) handler {
	switch name := domain(method); {
	case settings[method] != nil:
		return settings[method].handle
	case method == name+".enable" || method == name+".disable":
		return (&setting{on: name + ".enable", off: name + ".disable"}).handle
	case name == "Fetch":
		return decideRequest
	case method == "Page.screencastFrameAck":
		return acknowledgeFrame
	}
	return possessionCommand(method)
}

func (s *setting) key(params *envelope.Object) string {
	if s.by == "" {
		return s.on
	}
	return s.on + " " + params.String(s.by)
}

func (s *setting) turnsOff(c *command) bool {
	if s.on != s.off {
		return c.method == s.off
	}
	off := envelope.ParseObject([]byte(s.offParams))
	if len(off.Keys()) == 0 {
		return len(c.params.Keys()) == 0
	}
	return !slices.ContainsFunc(off.Keys(), func(key string) bool { return !bytes.Equal(off.Raw(key), c.params.Raw(key)) })
}

func (s *setting) handle(c *command) error {
	t, key := c.target, s.key(c.params)
	if !s.turnsOff(c) {
		s.take(c, key)
		return nil
	}
	if strings.HasSuffix(c.method, ".disable") {
		delete(c.session.used, domain(c.method))
	}
	if h := t.holdOf(c.session, key); h != nil {
		t.release(key, h, c.replied)
		return nil
	}
	if len(t.settings[key]) == 0 && !t.stillUsed(c.method) {
		return c.forward(c.params, nil) // it may be on through another command, as DOM is
	}
	return c.answer(nil)
}

// stillUsed reports whether a command would disable a domain that a session uses without having enabled it.
func (t *target) stillUsed(method string) bool {
	name := domain(method)
	return byUse[name] && method == name+".disable" &&
		slices.ContainsFunc(t.sessions, func(s *session) bool { return s.used[name] })
}

func (t *target) holdOf(s *session, key string) *hold {
	if i := slices.IndexFunc(t.settings[key], func(h *hold) bool { return h.session == s }); i >= 0 {
		return t.settings[key][i]
	}
	return nil
}

func (s *setting) take(c *command, key string) {
	t := c.target
	old, wasOn := t.holdOf(c.session, key), len(t.settings[key]) > 0
	// Chrome tells only the first of what there is. A later one is told from memory when its reply comes, which
	// keeps that in order with the replies to its other commands.
	late := s.restarts || wasOn && remembered[key] != nil && (old == nil || !old.hears)
	h := &hold{setting: s, session: c.session, params: c.params, hears: !late}
	t.settings[key] = append(remove(t.settings[key], old), h)

	done := func(m envelope.Message) {
		switch {
		case t.holdOf(c.session, key) != h:
		case m.Error != nil:
			t.takeBack(key, h, old)
		case late:
			h.hears = true
			t.replay(key, c.session)
		}
		c.replied(m)
	}
	switch {
	case wasOn && key == lifecycleEvents:
		// Chrome would repeat the events, and to everyone. This goes the same way and does nothing.
		t.post("Runtime.getIsolateId", nil, func(m envelope.Message) { done(envelope.Message{Error: m.Error}) })
	case s.combine != nil:
		t.apply(key, wasOn, done)
	default:
		t.post(c.method, c.params, done)
	}
}

// apply gives the real session what the holders of a setting want between them.
func (t *target) apply(key string, wasOn bool, done func(envelope.Message)) {
	holds := t.settings[key]
	s := holds[0].setting
	if s.restarts && wasOn {
		t.post(s.off, nil, nil)
	}
	if len(holds) == 1 || s.combine == nil {
		t.post(s.on, newest(holds), done)
	} else {
		t.post(s.on, s.combine(holds), done)
	}
}

// takeBack undoes a hold that Chrome has refused.
func (t *target) takeBack(key string, refused, old *hold) {
	if old != nil {
		t.settings[key] = append(t.settings[key], old)
	}
	t.release(key, refused, nil)
}

// release ends a hold. done, which may be nil, is called when the real session has caught up.
func (t *target) release(key string, h *hold, done func(envelope.Message)) {
	s := h.setting
	t.settings[key] = remove(t.settings[key], h)
	if len(t.settings[key]) == 0 {
		delete(t.settings, key)
	}
	switch {
	case t.settings[key] == nil && !t.stillUsed(s.off):
		t.turnOff(key, h, done)
	case s.combine != nil:
		t.apply(key, true, done)
	case done != nil:
		done(envelope.Message{})
	}
	if key == enableFetch && t.holdOf(h.session, key) == nil {
		t.passOnRequests(h.session)
	}
}

func (t *target) turnOff(key string, last *hold, done func(envelope.Message)) {
	s := last.setting
	params := envelope.ParseObject(nil)
	if s.offParams != "" {
		params = envelope.ParseObject([]byte(s.offParams))
	} else if s.by != "" {
		params.Set(s.by, last.params.String(s.by))
	}
	t.post(s.off, params, func(m envelope.Message) {
		t.empty(remembered[key]...)
		if done != nil {
			done(m)
		}
	})
	// Disabling a domain resets its other settings too, which other sessions may hold.
	name, disabled := strings.CutSuffix(s.off, ".disable")
	ofOther := func(h *hold) bool { return h.session != last.session }
	for key, holds := range t.settings {
		if disabled && domain(key) == name && slices.ContainsFunc(holds, ofOther) {
			t.apply(key, true, nil)
		}
	}
}

func (s *session) dropSettings() {
	t := s.target
	for _, key := range slices.Sorted(maps.Keys(t.settings)) {
		if h := t.holdOf(s, key); h != nil {
			t.release(key, h, nil)
		}
	}
}
