// Package pagebridge carries out Target.exposeDevToolsProtocol, by which chromedriver runs WebDriver BiDi in a page.
// Chrome's own would give that page the whole browser. Here it gets one more connection of its lease.
package pagebridge

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
)

// Feature costs nothing for a lease that does not send the command.
func Feature() pool.Feature {
	return pool.Feature{Join: func(_ context.Context, l *pool.Lease) error {
		pages := &pages{scope: l.Scope}
		l.Scope.Use(scope.Hooks{Commands: map[string]scope.Rule{"Target.exposeDevToolsProtocol": pages.expose}})
		return nil
	}}
}

type pages struct {
	scope   *scope.Scope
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
