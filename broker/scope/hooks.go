package scope

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/downloads"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Hooks is what one feature adds to one lease. Every field is optional. They are called without the browser's lock.
// A feature that needs sessions of its own on the lease's targets also calls Scope.Watch.
type Hooks struct {
	// Observe has rules, by method, that look at a command or change it, after the policy's own.
	Observe map[string]Rule
	// Serve has rules that run last, and in place of the policy's fallback. So they answer for the command's safety.
	Serve map[string]Rule
	// Events, by method, may read or change the parameters of what a client is about to hear. They run like a cdp.Handler.
	Events map[string]EventHook
	// LocalError gives a text about a request's failure the error that a local browser would have had. It must not block.
	LocalError func(text, url string) string
	// OwnInput is told of a key or mouse event that a feature sends to a page, which no rule sees. done follows the reply.
	OwnInput func(ctx context.Context, pageID string, params *envelope.Object) (done func())
	// OpenFiles is called before a client opens a file: URL. Without it those are refused.
	OpenFiles func(ctx context.Context) error
	// Downloads takes charge of downloads. Without it they are denied.
	Downloads downloads.Store

	// ContextParams and PageParams may add to what the client asked for.
	ContextParams, PageParams func(params *envelope.Object)
	// ContextCreated runs before a new context is used. An error fails its creation.
	ContextCreated func(ctx context.Context, contextID string) error

	// BeforeClose runs before the broker closes pages or contexts, with CloseDeadline for its use of the browser.
	// The worker hears of the lease's end after the final one, whose error it gets as a warning.
	BeforeClose func(ctx context.Context, closing Closing) error
	// Keep gets the default context after a clean release, in place of its disposal.
	Keep func(*recycle.Kept)
	// Disposed runs once, when all that the lease made is gone.
	Disposed func()
}

// EventHook returns the parameters for the client, which are those that it was given unless it changes them.
type EventHook func(to Client, params json.RawMessage) json.RawMessage

// Closing names what is about to be closed.
type Closing struct {
	Contexts []string
	Pages    []string // target ids, with the pages of Contexts
	Final    bool     // the lease has ended: see lease.EndOf
}

// CloseDeadline bounds the BeforeClose hooks.
const CloseDeadline = 10 * time.Second

// Network decides how the contexts of a browser reach the network.
type Network interface {
	// Route may change the parameters of a Target.createBrowserContext, which hold what the client asked for.
	// leaseID is empty for a warm context, whose Route is assigned later.
	Route(leaseID string, params *envelope.Object) (Route, error)
}

// Route is one context's way to the network. Its methods must not block.
type Route interface {
	recycle.Route
	// Assign gives the route to a lease. A context that is kept for reuse goes to nobody (""), and then to another.
	Assign(leaseID string)
	// Close follows the context's disposal.
	Close()
}

// UseNetwork routes the browser's contexts. Call it before the first lease.
func (b *Browser) UseNetwork(network Network) { b.network = network }

// Use adds a feature's hooks. Call it before the lease is granted.
func (s *Scope) Use(hooks Hooks) {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	s.hooks = append(s.hooks, hooks)
	if hooks.Downloads != nil {
		s.downloads.Store = hooks.Downloads
	}
	if hooks.LocalError != nil {
		s.localError.Store(&hooks.LocalError)
	}
}

// Input sends a key or mouse event on a look at a page.
func (l *Look) Input(ctx context.Context, method string, params cdp.Params) error {
	for _, h := range l.scope.hooks {
		if h.OwnInput != nil {
			defer h.OwnInput(ctx, l.key.pageID, envelope.ParseObject(envelope.Marshal(params)))()
		}
	}
	return l.Call(ctx, method, params, nil)
}

func (s *Scope) hasCloseHooks() bool {
	return slices.ContainsFunc(s.hooks, func(h Hooks) bool { return h.BeforeClose != nil })
}

// beforeClose runs the hooks side by side, so that a slow one does not use up the time of another.
func (s *Scope) beforeClose(ctx context.Context, closing Closing) (warnings []error) {
	if !s.hasCloseHooks() {
		return nil
	}
	s.withLock(func() {
		for _, t := range s.ownTargets() {
			if t.IsPage() && (closing.Final || slices.Contains(closing.Contexts, t.Context)) {
				closing.Pages = append(closing.Pages, t.ID)
			}
		}
	})
	ctx, cancel := context.WithTimeout(ctx, CloseDeadline)
	defer cancel()
	var running sync.WaitGroup
	warnings = make([]error, len(s.hooks))
	for i, h := range s.hooks {
		if h.BeforeClose != nil {
			running.Go(func() { s.Contain(func() { warnings[i] = h.BeforeClose(ctx, closing) }) })
		}
	}
	running.Wait()
	return slices.DeleteFunc(warnings, func(err error) bool { return err == nil })
}
