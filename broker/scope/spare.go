package scope

import "github.com/browserbroker/browserbroker/devtools/envelope"

const blankURL = "about:blank"

// awaitSpare comes before takeSpare. It takes the lock.
func (c *Command) awaitSpare() {
	var in *browserContext
	c.scope.withLock(func() { in = c.scope.browser.contexts[c.ContextID] })
	if in != nil {
		in.life.AwaitSpare(c.Context())
	}
}

// takeSpare returns the context's hidden page, if it is what a createTarget asks for.
func (c *Command) takeSpare() *target {
	b := c.scope.browser
	in := b.contexts[c.ContextID]
	if in == nil {
		return nil
	}
	spare := in.life.TakeSpare()
	if spare == nil {
		return nil
	}
	page := b.targets[spare.ID()]
	if page.crashed || !c.asksForBlankPage() {
		// Opening the new page first keeps the context's window, which full Chrome needs.
		spare.Closing()
		c.OnResult(func(*envelope.Object) { b.closePage(page.ID) })
		return nil
	}
	page.hidden = false
	if width, height := c.askedSize(); width > 0 {
		spare.Resize(width, height)
	}
	return page
}

// askedSize is the size of a createTarget, if a spare page can be given it.
func (c *Command) askedSize() (width, height int) {
	size := envelope.Read[struct{ Width, Height int }](c.Params.Bytes())
	if !c.scope.browser.shelf.CanResize(size.Width, size.Height) {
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
