// Package browserwide carries out, within one lease, the commands that Chrome would apply to the whole browser.
package browserwide

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
)

// Feature costs nothing for a lease that sends no such command.
func Feature() pool.Feature {
	return pool.Feature{Prepare: func(*pool.Request) (pool.Join, error) { return join, nil }}
}

func join(_ context.Context, l *pool.Lease) error {
	rules := map[string]scope.Rule{}
	if !l.Options.Exclusive { // which gets Chrome's own
		rules = newSpreader(l.Scope).rules()
	}
	rules["Target.exposeDevToolsProtocol"] = (&pages{scope: l.Scope}).expose
	l.Scope.Use(scope.Hooks{Serve: rules})
	return nil
}
