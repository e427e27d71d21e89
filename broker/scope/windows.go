package scope

import (
	"encoding/json"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// getWindowForTarget notes the window: ids are easy to guess, and this is the only honest way to learn one.
// The headless shell crashes on the id of a target that has just gone, so the question goes to the target itself.
func getWindowForTarget(c *Command) error {
	t, notFound := c.session.target, refusal("No target with given id")
	if c.Params.Has("targetId") {
		if ownTarget(c) != nil {
			return notFound
		}
		c.scope.withLock(func() { t = c.named.page() })
	}
	c.Params.Delete("targetId")
	note := func(result *envelope.Object) {
		t.window = result.Number("windowId")
		if pending := t.life.PendingBounds(); pending != nil {
			result.Set("bounds", pending)
		}
	}
	if t == c.session.target {
		if t != nil {
			c.OnResult(note)
		}
		return nil
	}
	visited := false
	var result json.RawMessage
	err := c.scope.Visit(c.Context(), t.ID, func(page cdp.Session) error {
		visited = true
		return page.Call(c.Context(), c.Method, nil, &result)
	})
	switch {
	case !visited:
		return notFound
	case err != nil:
		return err
	}
	window := envelope.ParseObject(result)
	c.scope.withLock(func() { note(window) })
	return c.answer(window.Bytes())
}

// ownWindow is the rule for a command with a windowId.
func ownWindow(c *Command) error {
	id, bounds := c.Params.Number("windowId"), c.Params.Object("bounds")
	var page *target
	err := c.locked(func() error {
		for _, t := range c.scope.ownTargets() {
			if t.window == id && id != 0 {
				page, c.ContextID = t.page(), t.Context
				return nil
			}
		}
		return refusal("Browser window not found")
	})
	if err != nil {
		return err
	}
	onlySize := len(bounds.Keys()) == 2 && bounds.Number("width") > 0 && bounds.Number("height") > 0
	if c.Method == "Browser.setWindowBounds" && onlySize {
		page.life.SizedByClient()
	}
	return page.life.PlaceWindow(c.Context())
}

// maySeeSize is false for a command that neither tells of a blank page's size nor runs a script in it.
func (c *Command) maySeeSize() bool {
	return !c.policy.blind || envelope.ParseObject(c.request.Params).Bool("runImmediately")
}
