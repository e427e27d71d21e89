// Package browserwide carries out, within one lease, the commands that Chrome would apply to the whole browser.
package browserwide

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
)

// Feature costs nothing for a lease that sends no such command.
func Feature() pool.Feature {
	var turns sync.Map // a *tracingTurn for each *pool.Browser
	join := func(_ context.Context, l *pool.Lease) error {
		rules := map[string]scope.Rule{}
		if !l.Options.Exclusive { // which gets Chrome's own
			rules = newSpreader(l.Scope).rules()
		}
		if turn, traces := turns.Load(l.Browser); traces && !l.Options.Exclusive && !l.Options.Borrow {
			(&tracer{scope: l.Scope, turn: turn.(*tracingTurn)}).addRules(rules)
		}
		rules["Target.exposeDevToolsProtocol"] = (&pages{scope: l.Scope}).expose
		l.Scope.Use(scope.Hooks{Serve: rules})
		return nil
	}
	return pool.Feature{
		Join: join,
		Connected: func(_ context.Context, browser *pool.Browser) error {
			turns.Store(browser, &tracingTurn{taken: make(chan struct{}, 1)})
			context.AfterFunc(browser.Context(), func() { turns.Delete(browser) })
			return nil
		},
	}
}

// pages carries out Target.exposeDevToolsProtocol, by which chromedriver runs WebDriver BiDi in a page. Chrome's own
// would give that page the whole browser. Here it gets one more connection of its lease.
type pages struct {
	scope   scope.Access
	bridged sync.Map // by target id
}

// expose holds back the client's later commands, since chromedriver uses the binding without waiting for the reply.
func (p *pages) expose(c *scope.Command) error {
	id, name := c.Params.String("targetId"), cmp.Or(c.Params.String("bindingName"), "cdp")
	if err := c.Params.Err(); err != nil {
		return err
	}
	if _, had := p.bridged.LoadOrStore(id, true); had {
		return fmt.Errorf("the page %s has a DevTools binding already", id)
	}
	b, err := openBridge(c.Context(), p.scope, id, name)
	if err != nil {
		p.bridged.Delete(id)
		return err
	}
	go func() {
		b.run(p.scope.Context())
		p.bridged.Delete(id)
	}()
	c.Answer(nil)
	return nil
}
