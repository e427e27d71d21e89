package scope

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// borrowsFrom reports whether the lease has a tab in that context of the owner's.
func (s *Scope) borrowsFrom(contextID string) bool {
	return slices.ContainsFunc(s.ownTargets(), func(t *target) bool {
		return t.Context == contextID && (t.recorded != nil || t.sharedByOwner)
	})
}

// TakeOver gives a borrowed lease a page that the owner has handed over. The broker neither records nor closes it,
// and it is the owner's again when the lease is disposed.
func (s *Scope) TakeOver(targetID string) error {
	return s.locked(func() error {
		t := s.browser.targets[targetID]
		if t == nil || t.scope() != nil || !t.IsPage() {
			return errors.New("the tab has gone, or another lease has it")
		}
		t.sharedByOwner = true
		s.claim(targetID)
		return nil
	})
}

func (b *Browser) recordTab(t *target) {
	t.recorded = b.config.Journal.Record(t.ID, ownership.Tab{Source: b.config.Source, Opened: time.Now()})
}

// replyOnceRecorded gives the client no tab that a crash of the broker would leave behind.
func (c *Command) replyOnceRecorded(id string, recorded *ownership.Write, reply envelope.Message) {
	if err := recorded.Wait(); err != nil {
		c.scope.browser.closePage(id)
		c.fail(err)
		return
	}
	c.reply(reply)
}

// inBackground keeps a new tab from taking the focus, or changing the window that it opens in.
func inBackground(params *envelope.Object) {
	params.Set("background", true)
	params.Delete("focus")
	if !params.Bool("newWindow") {
		params.Delete("newWindow") // false fails while the owner has no window open
	}
}

// inOwnersContext reports whether a command acts in the context that a borrowed lease shares with the owner.
func (c *Command) inOwnersContext() bool {
	b := c.scope.browser
	if !c.scope.options.Borrowed {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.contexts[c.ContextID] == nil
}

// sparesOwner is the rule for a command that would wipe or reconfigure the owner's profile.
func sparesOwner(c *Command) error {
	if c.inOwnersContext() {
		return fmt.Errorf("%s is refused on a borrowed lease, because it would change the profile of the browser's owner: "+
			"use a context of your own, or a lease without --borrow", c.Method)
	}
	return nil
}

// captureInBackground runs a tiny screencast meanwhile. Without one, a hidden tab may never draw the frame.
func captureInBackground(c *Command) error {
	if !c.inOwnersContext() {
		return nil
	}
	b := c.scope.browser
	c.Aside(func(ctx context.Context) error {
		return c.scope.Visit(ctx, c.TargetID, func(own cdp.Session) error {
			own.Post("Page.startScreencast", cdp.Params{"format": "jpeg", "quality": 1, "maxWidth": 16, "maxHeight": 16}, nil)
			defer own.Post("Page.stopScreencast", nil, nil)
			var result json.RawMessage
			if err := b.conn.Call(ctx, c.upstream, c.Method, c.Params, &result); err != nil {
				return err
			}
			return c.answer(result)
		})
	})
	return nil
}

// withoutEffectOnOwner is the rule for a command that clients send unasked, and that would move the owner's focus
// or window.
func withoutEffectOnOwner(c *Command) error {
	if c.inOwnersContext() {
		c.Answer(nil)
	}
	return nil
}

// staleAfter is when a recorded tab is given up that was opened through another endpoint, and not seen since.
const staleAfter = 30 * 24 * time.Hour

// CloseLeftovers closes the tabs that the journal has for this browser. Call it before the first lease.
func (b *Browser) CloseLeftovers(ctx context.Context) (closed int, err error) {
	for id, tab := range b.config.Journal.Tabs() {
		b.mu.Lock()
		_, open := b.targets[id]
		b.mu.Unlock()
		if !open {
			if tab.Source == b.config.Source || time.Since(tab.Opened) > staleAfter {
				b.config.Journal.Erase(id)
			}
			continue
		}
		// The journal drops it when the browser says that it is gone.
		if failure := b.root.Call(ctx, "Target.closeTarget", cdp.Params{"targetId": id}, nil); failure != nil {
			err = errors.Join(err, fmt.Errorf("closing the leftover tab %s: %w", id, failure))
			continue
		}
		closed++
	}
	return closed, err
}
