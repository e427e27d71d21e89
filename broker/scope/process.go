package scope

import (
	"context"
	"fmt"
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// These rules are for commands about the browser process as a whole.

func exclusive(c *Command) error {
	if c.scope.options.Exclusive {
		return nil
	}
	return fmt.Errorf("%s acts on the whole browser, which other leases share: take a lease with --exclusive", c.Method)
}

// pageOrExclusive is for a command that stays within a page, but on a browser session acts on every context.
func pageOrExclusive(c *Command) error {
	if c.OnBrowser() {
		return exclusive(c)
	}
	return nil
}

// tracing records the whole browser, unless the backend confines it to a page's own processes.
func tracing(c *Command) error {
	if !c.OnBrowser() && c.scope.options.Capabilities.PageTracing {
		return nil
	}
	return exclusive(c)
}

func neverLeased(c *Command) error {
	return fmt.Errorf("%s reaches beyond a lease, and is refused: it needs a browser that you run yourself", c.Method)
}

func release(c *Command) error {
	s := c.scope
	end := func(context.Context) error {
		_ = s.downloads.AwaitDeliveries(s.ctx, "") // the client takes the reply to mean that its downloads are on its disk
		c.Answer(nil)
		s.options.End(lease.End{Reason: lease.Released, Message: "its client closed the browser"})
		return nil
	}
	var delivering bool
	s.withLock(func() { delivering = s.downloads.Delivering() })
	if delivering {
		c.Aside(end)
		return nil
	}
	return end(s.ctx)
}

// commandLine tells only whether the browser is headless, which is what go-rod asks it for. The rest names the
// host's folders and may hold the operator's proxy password.
func commandLine(c *Command) error {
	arguments := []string{"chrome"}
	if strings.Contains(c.scope.browser.version.UserAgent, "Headless") {
		arguments = append(arguments, "--headless")
	}
	return c.answer(map[string]any{"arguments": arguments})
}

func withoutCommandLine(c *Command) error {
	c.OnResult(func(result *envelope.Object) { result.Set("commandLine", "") })
	return nil
}
