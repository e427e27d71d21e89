package scope

import (
	"cmp"
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/chrome/wipe"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const blankURL = "about:blank"

// AddWarm makes one warm context, with a blank page whose renderer has started. The next lease that needs a context
// gets it. The page stays hidden until it answers that context's first createTarget. If ctx ends first, a context may
// be left until the browser closes.
func (b *Browser) AddWarm(ctx context.Context) error {
	_, err := b.addWarm(ctx)
	return err
}

func (b *Browser) addWarm(ctx context.Context) (*Kept, error) {
	var id string
	err := b.createContext(ctx, "", envelope.ParseObject(nil), func(made string) { id = made })
	if err != nil {
		return nil, err
	}
	var page struct{ TargetID string }
	var sample *wipe.Pristine
	err = b.root.Call(ctx, "Target.createTarget", cdp.Params{"url": blankURL, "browserContextId": id}, &page)
	if err == nil {
		err = b.Visit(ctx, page.TargetID, func(page cdp.Session) (err error) {
			if !b.recycles() {
				return page.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": "0"}, nil)
			}
			sample, err = wipe.Page{Session: page}.Sample(ctx)
			return err
		})
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	in, t := b.contexts[id], b.targets[page.TargetID]
	if err != nil || in == nil || t == nil {
		b.disposeUnowned(id)
		return nil, cmp.Or(err, ErrNoPage)
	}
	in.warm, t.hidden = t, true
	b.pristine.Store(sample)
	return b.shelve(id, warm), nil
}

// Warm counts the warm contexts.
func (b *Browser) Warm() (count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, k := range b.shelf.kept {
		if k.purpose == warm {
			count++
		}
	}
	return count
}

// WarmWanted is signalled when a lease has asked for a warm context, whether or not there was one.
func (b *Browser) WarmWanted() <-chan struct{} { return b.shelf.wanted }

func (s *Scope) takeWarm() (contextID string) {
	b := s.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	wait.Offer(b.shelf.wanted, struct{}{})
	for _, k := range b.shelf.kept {
		if k.purpose == warm && s.ending == nil && k.take() {
			k.giveTo(s)
			return k.id
		}
	}
	return ""
}

// takeWarmPage returns the context's hidden page, if it is what the command asks for. Only the first page can be.
func (c *Command) takeWarmPage() *target {
	b := c.scope.browser
	in := b.contexts[c.ContextID]
	if in == nil || in.warm == nil || in.use != nil && !in.use.parked.isOver() {
		return nil
	}
	page := in.warm
	in.warm = nil
	if b.targets[page.ID] == page && !page.crashed && c.asksForBlankPage() {
		page.hidden = false
		if width, height := c.askedSize(); width > 0 {
			page.owed.Store(new(b.pristine.Load().Bounds.Sized(width, height)))
		}
		if page.wiper.Load() != nil {
			c.scope.rename(page.ID)
			c.scope.rename(b.ledger.Twin(page.ID))
		}
		return page
	}
	// Opening the new page first keeps the context's window, which full Chrome needs.
	c.OnResult(func(*envelope.Object) { b.closePage(page.ID) })
	return nil
}

// askedSize is the size of a createTarget, if a kept page can be given it.
func (c *Command) askedSize() (width, height int) {
	const least, most = 100, 10_000
	b, size := c.scope.browser, envelope.Read[struct{ Width, Height int }](c.Params.Bytes())
	if !b.recycles() || b.pristine.Load() == nil || min(size.Width, size.Height) < least || max(size.Width, size.Height) > most {
		return 0, 0
	}
	return size.Width, size.Height
}

func (c *Command) asksForBlankPage() bool {
	for _, key := range c.Params.Keys() {
		switch value := string(c.Params.Raw(key)); key {
		case "width", "height":
			if width, _ := c.askedSize(); width == 0 {
				return false
			}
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
