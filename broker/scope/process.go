package scope

import (
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// These rules are for commands about the browser process as a whole.

func exclusive(c *Command) error {
	if c.scope.options.Exclusive {
		return nil
	}
	return refusal("%s acts on the whole browser, which other leases share: take a lease with --exclusive", c.Method)
}

// pageOrExclusive is for a command that stays within a page, but on a browser session acts on every context.
func pageOrExclusive(c *Command) error {
	if c.OnBrowser() {
		return exclusive(c)
	}
	return nil
}

func neverLeased(c *Command) error {
	return refusal("%s reaches beyond a lease, and is refused: it needs a browser that you run yourself", c.Method)
}

func release(c *Command) error {
	c.Answer(nil)
	c.scope.options.End(lease.End{Reason: lease.Released, Message: "its client closed the browser"})
	return nil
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
