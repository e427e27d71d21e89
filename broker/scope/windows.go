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
	note := func(result *envelope.Object) { t.window = result.Number("windowId") }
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
	c.scope.withLock(func() { note(envelope.ParseObject(result)) })
	return c.answer(result)
}

// ownWindow is the rule for a command with a windowId.
func ownWindow(c *Command) error {
	id := c.Params.Number("windowId")
	return c.locked(func() error {
		for _, t := range c.scope.ownTargets() {
			if t.window == id && id != 0 {
				c.ContextID = t.Context
				return nil
			}
		}
		return refusal("Browser window not found")
	})
}
