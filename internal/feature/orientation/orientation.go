// Package orientation keeps a page from turning the screen, of which the headless shell has one for all contexts.
// Chrome's own emulation of the lock would replace the viewport that the client has set, so a script does it.
package orientation

import (
	"context"
	_ "embed"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
)

//go:embed orientation.js
var script string

// Feature leaves alone a lease that has a browser to itself. It leaves an attached browser alone too, since watching
// would pause each new tab of its owner's, and for good if the link dies.
func Feature() pool.Feature { return pool.Feature{Join: join} }

func join(ctx context.Context, l *pool.Lease) error {
	if !l.Browser.Launched() || l.Options.Exclusive {
		return nil
	}
	return l.Scope.Watch(ctx, func(w *scope.Watch) {
		if w.Target.HasDocument() {
			w.EnablePage()
			w.Post("Page.addScriptToEvaluateOnNewDocument", cdp.Params{"source": script, "runImmediately": true}, nil)
		}
	})
}
