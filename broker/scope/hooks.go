package scope

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Hooks is what one feature adds to one lease. Every field is optional. They are called without the browser's lock.
// A feature that needs sessions of its own on the lease's targets also calls Scope.Watch.
type Hooks struct {
	// Commands are rules by method. They run after the policy's own, and in place of its standIn.
	Commands map[string]Rule
	// Downloads takes charge of downloads. Without it they are denied.
	Downloads Downloads
	// ContextParams may add to the parameters of a new context, which hold what the client asked for.
	ContextParams func(params *envelope.Object)
	// PageParams may add to the parameters of a new page, which hold what the client asked for.
	PageParams func(params *envelope.Object)
	// ContextCreated runs before a new context is used. An error fails its creation.
	ContextCreated func(ctx context.Context, contextID string) error
	// ContextDisposed runs when a client has closed a context. For those that go with the lease, see Disposed.
	ContextDisposed func(contextID string)
	// BeforeClose runs, for at most CloseDeadline, before the broker closes pages or contexts.
	BeforeClose func(ctx context.Context, closing Closing)
	// BeforeDisposal runs once, after the final BeforeClose of every feature.
	BeforeDisposal func()
	// Report makes the worker's news of the end wait for the final BeforeClose, and runs after it. Its error is
	// sent to the worker as a warning.
	Report func() error
	// Disposed runs once, when all that the lease made is gone.
	Disposed func()
}

// Closing names what is about to be closed.
type Closing struct {
	Contexts []string
	Pages    []string // target ids, with the pages of Contexts
	Final    bool     // the lease has ended: see Scope.Ending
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
	for method, rule := range hooks.Commands {
		s.rules[method] = append(s.rules[method], rule)
	}
	if hooks.Downloads != nil {
		s.downloader = hooks.Downloads
	}
}

func (s *Scope) hasCloseHooks() bool {
	return slices.ContainsFunc(s.hooks, func(h Hooks) bool { return h.BeforeClose != nil })
}

// beforeClose runs the hooks side by side, so that a slow one does not use up the time of another.
func (s *Scope) beforeClose(ctx context.Context, closing Closing) {
	if !s.hasCloseHooks() {
		return
	}
	s.Locked(func() {
		for _, t := range s.ownTargets() {
			if t.IsPage() && (closing.Final || slices.Contains(closing.Contexts, t.Context)) {
				closing.Pages = append(closing.Pages, t.ID)
			}
		}
	})
	ctx, cancel := context.WithTimeout(ctx, CloseDeadline)
	defer cancel()
	var running sync.WaitGroup
	for _, h := range s.hooks {
		if h.BeforeClose != nil {
			running.Go(func() {
				s.Contain(func() { h.BeforeClose(ctx, closing) })
			})
		}
	}
	running.Wait()
}
