package scope

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

const blankURL = "about:blank"

// AddSpare makes one warm context: never used, with a blank page whose renderer has started. The next lease that
// needs a context gets it. The page stays hidden until it answers that context's first createTarget.
func (b *Browser) AddSpare(ctx context.Context) error {
	id, err := b.spares.createContext(ctx, envelope.ParseObject(nil))
	if err != nil {
		return err
	}
	var page struct{ TargetID string }
	err = b.root.Call(ctx, "Target.createTarget", cdp.Params{"url": blankURL, "browserContextId": id}, &page)
	if err == nil {
		err = b.Visit(ctx, page.TargetID, func(page cdp.Session) error {
			return page.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": "0"}, nil)
		})
	}
	if err != nil {
		_ = b.spares.disposeContext(b.Context(), id) // at worst it goes with the browser
		return err
	}
	return b.spares.locked(func() error {
		if c := b.contexts[id]; c != nil {
			c.warm = b.targets[page.TargetID]
		}
		return nil
	})
}

// Spares counts the warm contexts.
func (b *Browser) Spares() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.ledger.Contexts(b.spares))
}

// SpareTaken is signalled when a lease has taken a warm context, or would have liked one.
func (b *Browser) SpareTaken() <-chan struct{} { return b.spareTaken }

func (s *Scope) takeSpare() string {
	b := s.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case b.spareTaken <- struct{}{}:
	default:
	}
	for _, id := range b.ledger.Contexts(b.spares) {
		if c := b.contexts[id]; c.warm != nil && s.ending == nil {
			if s.ownContext(id); c.route != nil {
				c.route.Assign(s.options.ID)
			}
			return id
		}
	}
	return ""
}

// takeWarmPage returns the context's hidden page, if it is what the command asks for. Only the first page can be.
func (c *Command) takeWarmPage() *target {
	b := c.scope.browser
	in := b.contexts[c.ContextID]
	if in == nil || in.warm == nil {
		return nil
	}
	page := in.warm
	if in.warm = nil; page.scope == b.spares && !page.crashed && asksForBlankPage(c.Params) {
		return page
	}
	// Opening the new page first keeps the context's window, which full Chrome needs.
	c.OnResult(func(*envelope.Object) { b.root.Post("Target.closeTarget", cdp.Params{"targetId": page.ID}, nil) })
	return nil
}

func asksForBlankPage(params *envelope.Object) bool {
	for _, key := range params.Keys() {
		switch value := string(params.Raw(key)); key {
		case "url":
			if value != `"`+blankURL+`"` && value != `""` {
				return false
			}
		case "browserContextId", "newWindow", "background":
		default:
			if value != "" && value != "false" {
				return false
			}
		}
	}
	return true
}
