// Package clipboard gives each lease on a shared browser a clipboard of its own. Chrome has one for the whole browser, and does
// not tell who wrote to it. So a script in each document keeps what is copied out of that one, and pastes the lease's. A page that
// gets round the script finds the browser's empty.
package clipboard

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

//go:embed clipboard.js
var script string

// maxContent bounds what passes from one page to the lease's others, as JSON.
const maxContent = 32 << 20

// channel names the binding, and the event by which a document's script hears of a change.
var channel = "_" + rand.Text()

// Feature leaves alone an attached browser, whose own clipboard is not empty, and a lease that has a browser to itself.
func Feature() pool.Feature {
	return pool.Feature{Prepare: func(*pool.Request) (pool.Join, error) { return join, nil }}
}

func join(ctx context.Context, l *pool.Lease) error {
	if !l.Browser.Launched() || l.Options.Exclusive {
		return nil
	}
	c := &clipboard{warn: l.Warn, scripts: map[*scope.Watch]*string{}}
	c.set("{}")
	return l.Scope.Watch(ctx, c.watch)
}

// clipboard is used only by handlers.
type clipboard struct {
	warn    func(string)
	source  json.RawMessage          // the parameters that install the script, with the content
	scripts map[*scope.Watch]*string // the id of each one's, once that is known
}

func (c *clipboard) set(content string) {
	source := fmt.Sprintf("(() => {%s\nkeepClipboard(%q, %s)})()", script, channel, envelope.Marshal(content))
	c.source = envelope.Marshal(cdp.Params{"source": source, "runImmediately": true})
}

func (c *clipboard) watch(w *scope.Watch) {
	if !w.Target.IsPage() && w.Target.Type != "iframe" {
		return
	}
	w.OnEnd(func() { delete(c.scripts, w) })
	bind := func() { w.Post("Runtime.addBinding", cdp.Params{"name": channel}, nil) }
	w.OnEvent(func(m envelope.Message) {
		switch m.Method {
		case "Page.frameNavigated":
			bind() // Runtime.enable would do that, but a page can tell it
		case "Runtime.bindingCalled":
			if call := envelope.ParseObject(m.Params); call.String("name") == channel {
				c.write(call.String("payload"))
			}
		}
	})
	w.EnablePage()
	bind()
	c.install(w)
}

func (c *clipboard) write(content string) {
	if len(content) > maxContent {
		c.warn(fmt.Sprintf("a page copied more than %d MiB, which stays in that page: take a lease with --exclusive", maxContent>>20))
		return
	}
	c.set(content)
	for w := range c.scripts {
		c.install(w)
	}
}

// install replaces the script, which at once tells the documents that are there.
func (c *clipboard) install(w *scope.Watch) {
	old, id := c.scripts[w], new(string)
	c.scripts[w] = id
	w.Post("Page.addScriptToEvaluateOnNewDocument", c.source, func(reply envelope.Message) {
		*id = envelope.ParseObject(reply.Result).String("identifier")
		if old != nil {
			w.Post("Page.removeScriptToEvaluateOnNewDocument", cdp.Params{"identifier": *old}, nil)
		}
	})
}
