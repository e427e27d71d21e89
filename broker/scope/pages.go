package scope

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

var errNoTarget = envelope.Errorf(envelope.CodeInvalidParams, "No target with given id found")

// ownTarget is the rule for a command with a targetId.
func ownTarget(c *Command) error {
	id := c.Params.String("targetId")
	return c.locked(func() error {
		c.named = c.scope.ownTarget(id)
		if c.named == nil || c.named.ended {
			return errNoTarget
		}
		c.ContextID = c.named.Context
		return nil
	})
}

func ownPage(c *Command) error {
	if err := ownTarget(c); err != nil {
		return err
	}
	return c.locked(func() error {
		if !c.named.IsPage() {
			return refusal("%s needs a page, and the target is of type %s", c.Method, c.named.Type)
		}
		return nil
	})
}

func createTarget(c *Command) error {
	if !c.Params.Has("url") {
		return missing("url")
	}
	err := c.pinContext(func(id string) error { return refusal("Failed to find browser context with id %s", id) })
	if err != nil {
		return err
	}
	for _, h := range c.scope.hooks {
		if h.PageParams != nil {
			h.PageParams(c.Params)
		}
	}
	c.awaitSpare()
	borrowed := c.ContextID == ""
	if borrowed {
		inBackground(c.Params)
	} else if c.Params.Has("newWindow") && !c.Params.Bool("newWindow") {
		c.Params.Delete("newWindow") // a private Chrome would have a window to put the tab in; a new context has none
	}
	return c.locked(func() error {
		s, b := c.scope, c.scope.browser
		if err := s.checkRoom(s.pending.pages+1, s.pending.contexts); err != nil {
			return fmt.Errorf("%w: close a page first", err)
		}
		if err := s.beginWork(); err != nil {
			return err
		}
		c.taken = true
		s.pending.pages++
		if borrowed {
			b.awaited++
		}
		if ready := c.takeSpare(); ready != nil {
			c.created(envelope.Message{Result: envelope.Marshal(cdp.Params{"targetId": ready.ID})}, false, "")
			return nil
		}
		url, in := c.deferNavigation(), cmp.Or(b.contexts[c.ContextID], &browserContext{})
		in.opening++
		// On the root session, so that the reply comes even if the client has gone, and the page is claimed.
		b.root.Post(c.Method, c.Params, func(reply envelope.Message) {
			in.opening--
			c.created(reply, borrowed, url)
		})
		return nil
	})
}

// deferNavigation has a watched page open blank, and returns the URL to load afterwards. Full Chrome would send the
// first request before any session can be attached, and the ledger gives nobody a page that begins as one of Chrome's.
func (c *Command) deferNavigation() (url string) {
	url = c.Params.String("url")
	ofChrome := strings.HasPrefix(url, "chrome:") && ownURL.MatchString(url)
	loads := strings.HasPrefix(url, "http") || fileURL.MatchString(url) || ofChrome
	if len(c.scope.watching.watchers) == 0 || !loads {
		return ""
	}
	c.Params.Set("url", blankURL)
	return url
}

// created passes the reply on after the events for the new page, which Playwright needs first.
func (c *Command) created(reply envelope.Message, borrowed bool, url string) {
	s, id := c.scope, envelope.Read[struct{ TargetID string }](reply.Result).TargetID
	defer s.endWork()
	s.pending.pages--
	s.claim(id)
	if borrowed {
		s.browser.awaitedCame()
	}
	t := s.ownTarget(id)
	if t == nil {
		c.replied(reply)
		return
	}
	page := t.page()
	if c.asksForBlankPage() && url == "" {
		page.life.OpenedPlain()
	}
	if c.Params.Bool("hidden") {
		// Chrome ends it with the session that made it, which upstream is the broker's.
		page.outlivesContext = true
		c.session.whenDetached(func() { s.browser.closePage(id) })
	}
	answer := func() {
		if page.recorded == nil {
			c.replied(reply)
			return
		}
		s.spawn(func() { c.replyOnceRecorded(id, page.recorded, reply) })
	}
	whenSettled([]*target{t, page}, func() {
		if w := page.watch; url != "" && w != nil {
			w.replaceBlank(url, answer) // or the client could find the blank page loaded
		} else {
			answer()
		}
	})
}

// replaceBlank loads a new page's URL and leaves no blank entry in its history. getIsolateId is a round trip
// to the renderer: full Chrome loses one whose blank document is overtaken by a navigation.
func (w *Watch) replaceBlank(url string, begun func()) {
	w.Post("Runtime.getIsolateId", nil, func(envelope.Message) {
		w.Post("Page.navigate", cdp.Params{"url": url}, func(envelope.Message) {
			// The reply can come before the document takes over, and until then Chrome keeps the history.
			w.Post("Runtime.getIsolateId", nil, func(envelope.Message) { w.Post("Page.resetNavigationHistory", nil, nil) })
		})
		begun()
	})
}

func closeTarget(c *Command) error {
	if err := ownTarget(c); err != nil {
		return err
	}
	c.OnResult(func(*envelope.Object) {
		page := c.named.page()
		page.closing = true
		page.life.Closing()
	})
	if err := c.beforeClosing(c.named); err != nil {
		return err
	}
	if c.scope.recycles {
		c.Aside(c.parkInstead)
	}
	return nil
}

func closePage(c *Command) error {
	c.OnResult(func(*envelope.Object) { c.session.target.life.Closing() })
	return c.beforeClosing(c.session.target)
}

func (c *Command) beforeClosing(t *target) error {
	if !c.scope.hasCloseHooks() {
		return nil
	}
	return c.locked(func() error {
		if page := t.page(); page.IsPage() {
			closing := Closing{Pages: []string{page.ID}}
			c.Aside(func(ctx context.Context) error {
				c.scope.beforeClose(context.WithoutCancel(ctx), closing)
				return nil
			})
		}
		return nil
	})
}
