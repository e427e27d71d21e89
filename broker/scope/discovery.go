package scope

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// asSeen is a TargetInfo without the broker's own sessions. chromedp takes an attached popup for an old one.
func (t *target) asSeen(raw json.RawMessage) json.RawMessage {
	info := envelope.ParseObject(raw)
	info.Set("attached", t.clients > 0)
	return info.Bytes()
}

func wrapInfo(info json.RawMessage) json.RawMessage {
	return slices.Concat([]byte(`{"targetInfo":`), info, []byte("}"))
}

func (s *Scope) publish(t *target, method string, params json.RawMessage) {
	for d := range s.clients.discoverers {
		if method == "Target.targetInfoChanged" && d.auto.holdsBack(t) {
			continue
		}
		if d.announceLate(t); d.discover.Allows(t.Type) {
			d.emit(method, params)
		}
	}
}

func (s *Scope) announce(t *target) {
	if len(s.clients.discoverers) > 0 {
		t.published = t.asSeen(t.raw)
	}
	for d := range s.clients.discoverers {
		if d.auto != nil && d.auto.first && d.auto.wants(t) {
			d.auto.unannounced[t] = struct{}{}
		} else if d.discover.Allows(t.Type) {
			d.emit("Target.targetCreated", wrapInfo(t.published))
		}
	}
}

func (a *autoAttach) holdsBack(t *target) (held bool) {
	if a != nil {
		_, held = a.unannounced[t]
	}
	return held
}

// announceLate tells of a target that has been held back until the session was attached to it.
func (s *session) announceLate(t *target) {
	if !s.auto.holdsBack(t) {
		return
	}
	delete(s.auto.unannounced, t)
	if s.discover.Allows(t.Type) {
		s.emit("Target.targetCreated", wrapInfo(t.published))
	}
}

// republish tells of a change, if the lease's clients can see one.
func (t *target) republish() {
	if t.scope() == nil || len(t.scope().clients.discoverers) == 0 {
		return
	}
	if info := t.asSeen(t.raw); !bytes.Equal(info, t.published) {
		t.published = info
		t.scope().publish(t, "Target.targetInfoChanged", wrapInfo(info))
	}
}

func setDiscoverTargets(c *Command) error {
	on, wanted := c.Params.Bool("discover"), cdp.ReadFilter(c.Params)
	if !c.Params.Has("discover") {
		return missing("discover")
	}
	return c.locked(func() error {
		s, known := c.scope, c.session.discover
		if !on {
			delete(s.clients.discoverers, c.session)
			c.session.discover = nil
			return c.answer(nil)
		}
		if c.session.auto != nil && known == nil {
			c.session.auto.first = true
		}
		s.clients.discoverers[c.session], c.session.discover = struct{}{}, wanted
		if wanted.Allows("browser") && !known.Allows("browser") {
			c.session.emit("Target.targetCreated", wrapInfo(c.session.connection.browserInfo))
		}
		for _, t := range s.ownTargets() {
			t.published = t.asSeen(t.raw)
			if wanted.Allows(t.Type) && !known.Allows(t.Type) && !c.session.auto.holdsBack(t) {
				c.session.emit("Target.targetCreated", wrapInfo(t.published))
			}
		}
		return c.answer(nil)
	})
}

// getTargets asks the browser, because a new title does not always come with an event.
func getTargets(c *Command) error {
	if !c.Params.Has("filter") {
		// As in Chrome, the filter of the session's discovery is the default.
		c.scope.withLock(func() {
			if c.session.discover != nil {
				c.Params.Set("filter", c.session.discover)
			}
		})
	}
	c.viaBrowser()
	c.OnResult(func(result *envelope.Object) {
		own := []json.RawMessage{}
		for _, raw := range envelope.Read[[]json.RawMessage](result.Raw("targetInfos")) {
			if t := c.scope.ownTarget(envelope.Read[ownership.Info](raw).ID); t != nil {
				own = append(own, t.asSeen(raw))
			}
		}
		result.Set("targetInfos", own)
	})
	return nil
}

func getTargetInfo(c *Command) error {
	if !c.Params.Has("targetId") || c.namesBrowser() {
		return nil // the session's own target
	}
	c.OnResult(func(result *envelope.Object) { result.Set("targetInfo", c.named.asSeen(result.Raw("targetInfo"))) })
	return ownTarget(c)
}
