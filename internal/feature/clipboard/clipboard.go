// Package clipboard gives each lease on a shared browser a clipboard of its own. Chrome has one for the whole browser,
// and does not tell who wrote to it. So a script in each document keeps what is copied out of that one, and pastes the
// lease's. A page that gets round the script finds the browser's empty.
package clipboard

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

//go:embed clipboard.js
var script string

// maxContent bounds what passes from one page to the lease's others, as JSON.
const maxContent = 32 << 20

// channel names the binding.
var channel = "_" + rand.Text()

// Feature leaves alone an attached browser, whose own clipboard is not empty, and a lease that has a browser to itself.
func Feature() pool.Feature { return pool.Feature{Join: join} }

func join(ctx context.Context, l *pool.Lease) error {
	if !l.Browser.Launched() || l.Options.Exclusive {
		return nil
	}
	c := &clipboard{warn: l.Warn, content: "{}", scripts: map[*scope.Watch]*string{}, underWay: map[string][]input{}}
	before := func(command *scope.Command) error {
		command.OnDone(c.expect(command.Context(), command.TargetID, command.Params))
		return nil
	}
	l.Scope.Use(scope.Hooks{OwnInput: c.expect, Observe: map[string]scope.Rule{
		"Input.dispatchKeyEvent": before, "Input.dispatchMouseEvent": before, "Input.emulateTouchFromMouseEvent": before,
	}})
	return l.Scope.Watch(ctx, c.watch)
}

type clipboard struct {
	warn func(string)

	mu       sync.Mutex
	content  string                   // as JSON
	scripts  map[*scope.Watch]*string // the id of each one's, once that is known
	underWay map[string][]input       // by page
}

func (c *clipboard) watch(w *scope.Watch) {
	if !w.Target.HasDocument() {
		return
	}
	w.OnEnd(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.scripts, w)
	})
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
	c.mu.Lock()
	defer c.mu.Unlock()
	c.install(w, func() {})
}

func (c *clipboard) write(content string) {
	if len(content) > maxContent {
		c.warn(fmt.Sprintf("a page copied more than %d MiB, which stays in that page: use --exclusive", maxContent>>20))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.content = content
	for w := range c.scripts {
		c.install(w, func() {})
	}
}

// install replaces the script, which at once tells the documents that are there. It needs mu.
func (c *clipboard) install(w *scope.Watch, done func()) {
	var expected input
	if inputs := c.underWay[w.Top().Target.ID]; len(inputs) > 0 {
		expected = inputs[0]
	}
	const call = "(() => {%s\nkeepClipboard(%q, %s, %q)})()"
	source := fmt.Sprintf(call, script, channel, envelope.Marshal(c.content), expected)
	old, id, params := c.scripts[w], new(string), cdp.Params{"source": source, "runImmediately": true}
	c.scripts[w] = id
	w.Post("Page.addScriptToEvaluateOnNewDocument", params, func(reply envelope.Message) {
		*id = envelope.ParseObject(reply.Result).String("identifier")
		if old != nil {
			w.Post("Page.removeScriptToEvaluateOnNewDocument", cdp.Params{"identifier": *old}, nil)
		}
		done()
	})
}
