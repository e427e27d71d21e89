package scope

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Chrome can keep response bodies beyond their documents, as "durable messages". It has one store for a root session and
// all flat sessions below it, which answers any of them by a request id that is easy to guess, and outlives contexts. So
// that store is never turned on. A target that needs one gets a session that is not flat, which is a root of its own.

// bodyStores is the browser session that those sessions hang from.
type bodyStores struct {
	browser *Browser
	id      string
}

// bodyStore is one target's.
type bodyStore struct {
	lastID int32
	calls  map[int32]cdp.Handler
}

func (s *bodyStores) detached() {}

func (s *bodyStores) event(m envelope.Message) {
	event := decode[struct{ TargetID, Message string }](m.Params)
	t := s.browser.targets[event.TargetID]
	if t == nil || t.bodies == nil {
		return
	}
	if m.Method == "Target.detachedFromTarget" {
		t.forgetBodies()
	} else if reply, err := envelope.ParseMessage([]byte(event.Message)); err == nil {
		t.bodies.answer(reply)
	}
}

func (s *bodyStore) answer(reply envelope.Message) {
	if done := s.calls[reply.ID]; done != nil {
		delete(s.calls, reply.ID)
		done(reply)
	}
}

// keepBodies turns the target's store on. done may be nil.
func (t *target) keepBodies(total, each float64, done cdp.Handler) {
	if t.bodies == nil {
		t.bodies = &bodyStore{calls: map[int32]cdp.Handler{}}
		t.browser.conn.Post(t.browser.stores.id, "Target.attachToTarget", cdp.Params{"targetId": t.ID, "flatten": false}, nil)
	}
	sizes := cdp.Params{"maxTotalBufferSize": total}
	if each > 0 {
		sizes["maxResourceBufferSize"] = each
	}
	t.askStore("Network.configureDurableMessages", sizes, done)
}

// askStore names the session by its target, so that a command need not wait for the session's id.
func (t *target) askStore(method string, params cdp.Params, done cdp.Handler) {
	store := t.bodies
	store.lastID++
	command := envelope.Command{ID: store.lastID, Method: method, Params: envelope.Marshal(params)}
	if done != nil {
		store.calls[command.ID] = done
	}
	message := cdp.Params{"targetId": t.ID, "message": string(command.Bytes())}
	t.browser.conn.Post(t.browser.stores.id, "Target.sendMessageToTarget", message, func(sent envelope.Message) {
		if sent.ID = command.ID; sent.Error != nil {
			store.answer(sent)
		}
	})
}

// storedBody gives done the reply of a store that has the body, or one without a result. A frame's first request may be
// in the store of the target around it.
func (t *target) storedBody(requestID string, done cdp.Handler) {
	next := func() {
		if parent := t.browser.targets[t.Parent]; parent != nil && parent.scope == t.scope {
			parent.storedBody(requestID, done)
		} else {
			done(envelope.Message{})
		}
	}
	if t.bodies == nil {
		next()
		return
	}
	t.askStore(getBody, cdp.Params{"requestId": requestID}, func(reply envelope.Message) {
		if reply.Error != nil {
			next()
		} else {
			done(reply)
		}
	})
}

// endBodies frees the store of a target that the lease no longer has.
func (t *target) endBodies() {
	if t.bodies != nil {
		t.browser.conn.Post(t.browser.stores.id, "Target.detachFromTarget", cdp.Params{"targetId": t.ID}, nil)
		t.forgetBodies()
	}
}

func (t *target) forgetBodies() {
	store := t.bodies
	t.bodies = nil
	for id := range store.calls {
		store.answer(envelope.Message{ID: id, Error: envelope.Marshal(cdp.NoSession)})
	}
}

const getBody = "Network.getResponseBody"

// KeepBodies makes response bodies, up to a total size, outlast their documents. Call it from a watcher.
func (w *Watch) KeepBodies(total, each int64) {
	w.target.keepBodies(float64(total), float64(each), nil)
}

// Body posts Network.getResponseBody, and finds what KeepBodies has kept too. It takes the browser's lock.
func (w *Watch) Body(requestID string, done cdp.Handler) {
	w.scope.withLock(func() {
		w.target.storedBody(requestID, func(reply envelope.Message) {
			if reply.Result == nil {
				w.Post(getBody, cdp.Params{"requestId": requestID}, done)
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
		if c.session.durable = on; on {
			c.session.target.keepBodies(total, each, done)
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
	if c.taken = true; !on {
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
	select {
	case reply := <-found:
		if c.taken = reply.Result != nil; c.taken {
			c.reply(reply)
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
