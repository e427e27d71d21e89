package scope

import (
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// getWindowForTarget notes the window: ids are easy to guess, and this is the only honest way to learn one.
func getWindowForTarget(c *Command) error {
	t := c.session.target
	if c.Params.Has("targetId") {
		if err := ownTarget(c); err != nil {
			return refusal("No target with given id")
		}
		t = c.named
	}
	c.OnResult(func(result *envelope.Object) {
		if t != nil && t.scope == c.scope {
			t.window = result.Number("windowId")
		}
	})
	return nil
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
