package scope

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/bodies"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// These hand a lease's durable messages to package bodies.

// storedBody gives done the reply of a store that has the body, or one without a result. A frame's first request may be
// in the store of the target around it.
func (t *target) storedBody(requestID string, done cdp.Handler) {
	var around []string
	for each := t; each != nil && each.scope() == t.scope(); each = t.browser.targets[each.Parent] {
		around = append(around, each.ID)
	}
	t.browser.bodies.Find(around, requestID, done)
}

// KeepBodies makes response bodies, up to a total size, outlast their documents. Call it from a watcher.
func (w *Watch) KeepBodies(total, each int64) {
	w.scope.browser.bodies.Keep(w.target.ID, float64(total), float64(each), nil)
}

// Body posts Network.getResponseBody, and finds what KeepBodies has kept too. It takes the browser's lock.
func (w *Watch) Body(requestID string, done cdp.Handler) {
	w.scope.withLock(func() {
		w.target.storedBody(requestID, func(reply envelope.Message) {
			if reply.Result == nil {
				w.Post(bodies.Get, cdp.Params{"requestId": requestID}, done)
			} else {
				done(reply)
			}
		})
	})
}

// keepBodies notes whether the client wants a store, and gives it one of the sizes that the command names.
func (c *Command) keepBodies(on bool, done cdp.Handler) error {
	total, each := c.Params.Number("maxTotalBufferSize"), c.Params.Number("maxResourceBufferSize")
	if on && total <= 0 {
		return missing("maxTotalBufferSize")
	}
	return c.locked(func() error {
		c.session.durable = on
		if on {
			c.scope.browser.bodies.Keep(c.TargetID, total, each, done)
		}
		return nil
	})
}

func enableNetwork(c *Command) error {
	const key = "enableDurableMessages"
	if !c.Params.Has(key) {
		return nil
	}
	on := c.Params.Bool(key)
	c.Params.Delete(key)
	return c.keepBodies(on, nil)
}

func configureDurableMessages(c *Command) error {
	on := c.Params.Number("maxTotalBufferSize") > 0
	if err := c.keepBodies(on, c.reply); err != nil {
		return err
	}
	c.taken = true
	if !on {
		c.Answer(nil)
	}
	return nil
}

func getResponseBody(c *Command) error {
	requestID := c.Params.String("requestId")
	return c.locked(func() error {
		if c.session.durable {
			c.Aside(func(ctx context.Context) error { return c.answerFromStore(ctx, requestID) })
		}
		return nil
	})
}

func (c *Command) answerFromStore(ctx context.Context, requestID string) error {
	found := make(chan envelope.Message, 1)
	c.scope.withLock(func() { c.session.target.storedBody(requestID, func(reply envelope.Message) { found <- reply }) })
	if reply := wait.Receive(ctx, found); reply.Result != nil {
		c.taken = true
		c.reply(reply)
		return nil
	}
	return context.Cause(ctx)
}
