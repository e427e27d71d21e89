package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// browserContext is a context that the broker made.
type browserContext struct {
	route    Route // may be nil
	life     *recycle.Context
	opening  int       // createTarget commands in flight for a client
	hiding   int       // the same for a HiddenPage
	withheld []*target // pages that appeared meanwhile
	creator  *session  // if it goes with one
}

var errNoContexts = errors.New("this browser cannot create contexts: open pages in the default one, with --borrow")

// newContext gives the lease a context: a recycled one, or a warm one if the client asked for nothing special. by is
// nil for the default context.
func (s *Scope) newContext(ctx context.Context, by *connection, params *envelope.Object) (id string, err error) {
	if !s.options.Capabilities.Contexts {
		return "", errNoContexts
	}
	for _, h := range s.hooks {
		if h.ContextParams != nil {
			h.ContextParams(params)
		}
	}
	kind := recycle.Kind{Lease: s, Connection: by, Params: string(params.Bytes())}
	if s.recycles && by != nil {
		if id, err = s.takeRecycled(ctx, kind); err != nil {
			return "", err
		}
	}
	if id == "" && len(params.Keys()) == 0 {
		id = s.takeWarm()
	}
	if id == "" {
		if id, err = s.createContext(ctx, params); err != nil {
			return "", err
		}
	}
	if s.recycles && by != nil {
		s.withLock(func() {
			if in := s.browser.contexts[id]; in != nil {
				in.life.Begin(kind)
			}
		})
	}
	if err := s.prepareContext(ctx, id); err != nil {
		return "", errors.Join(err, s.browser.disposeContext(s.ctx, id))
	}
	return id, nil
}

func (s *Scope) prepareContext(ctx context.Context, id string) error {
	for _, h := range s.hooks {
		if h.ContextCreated == nil {
			continue
		}
		if err := h.ContextCreated(ctx, id); err != nil {
			return err
		}
	}
	return s.downloads.AddContext(ctx, id)
}

func (s *Scope) createContext(ctx context.Context, params *envelope.Object) (string, error) {
	b := s.browser
	if err := s.locked(s.beginWork); err != nil {
		return "", err
	}
	made := make(chan string, 1)
	err := b.createContext(ctx, s.options.ID, params, func(id string) {
		defer s.endWork()
		if id != "" {
			b.ledger.SetContext(id, s)
			b.served++
		}
		made <- id
	})
	if err != nil {
		return "", err
	}
	return <-made, nil
}

// createContext has the root session create it, so that a dead broker leaves none behind. Unless the browser is lost,
// done gets its id or an empty one, like a cdp.Handler, even if the caller has given up by then.
func (b *Browser) createContext(
	ctx context.Context, leaseID string, params *envelope.Object, done func(id string),
) (err error) {
	made := &browserContext{}
	if b.network != nil {
		made.route, err = b.network.Route(leaseID, params)
	}
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		done("")
		return err
	}
	params.Set("disposeOnDetach", true) // so that a dead broker leaves none
	err = b.root.Exchange(ctx, "Target.createBrowserContext", params, func(reply envelope.Message) error {
		id := envelope.Read[struct{ BrowserContextID string }](reply.Result).BrowserContextID
		if id == "" {
			made.closeRoute()
		} else {
			made.life = b.shelf.Add(id, made.route)
			b.contexts[id] = made
			b.downloads.Deny(id)
		}
		done(id)
		return reply.Decode(nil)
	})
	if err != nil && b.Context().Err() != nil { // no reply will be handled
		b.mu.Lock()
		defer b.mu.Unlock()
		made.closeRoute()
	}
	return err
}

func (c *browserContext) assign(leaseID string) {
	if c.route != nil {
		c.route.Assign(leaseID)
	}
}

func (c *browserContext) closeRoute() {
	if c.route != nil {
		c.route.Close()
		c.route = nil
	}
}

func (b *Browser) forgetContext(id string) {
	c := b.contexts[id]
	if c == nil {
		return
	}
	c.closeRoute()
	c.life.Forget()
	delete(b.contexts, id)
	b.ledger.SetContext(id, nil)
}

// extraContexts lists the contexts that the lease's clients asked for.
func (s *Scope) extraContexts() []string {
	return slices.DeleteFunc(s.browser.ledger.Contexts(s), func(id string) bool { return id == s.home.id })
}

// namedContext returns the context that a command names, or "" if it means the default one. A context that is not
// the lease's gets notFound, which is Chrome's own error for that command.
func (c *Command) namedContext(notFound func(id string) error) (id string, err error) {
	id = c.Params.String("browserContextId")
	return id, c.locked(func() error {
		if id == "" || c.scope.browser.ledger.ContextOwner(id) == c.scope {
			return nil
		}
		if c.scope.borrowsFrom(id) {
			id = ""
			return nil
		}
		return notFound(id)
	})
}

func contextNotFound(id string) error {
	return envelope.Errorf(envelope.CodeInvalidParams, "Failed to find browser context for id %s", id)
}

// pinContext writes the context into the command, since upstream a missing one means the owner's.
func (c *Command) pinContext(notFound func(id string) error) error {
	id, err := c.namedContext(notFound)
	if err == nil && id == "" {
		id, err = c.scope.defaultContextID()
	}
	c.Params.Delete("browserContextId")
	if id != "" {
		c.Params.Set("browserContextId", id)
	}
	c.ContextID = id
	c.viaBrowser()
	return err
}

// inOwnContext is the rule for a command with an optional browserContextId.
func inOwnContext(c *Command) error { return c.pinContext(contextNotFound) }

func createBrowserContext(c *Command) error {
	s, withSession := c.scope, c.Params.Bool("disposeOnDetach")
	params := envelope.ParseObject(nil)
	for _, key := range c.Params.Keys() {
		if key != "disposeOnDetach" && c.Params.Has(key) {
			params.Set(key, c.Params.Raw(key))
		}
	}
	c.Aside(func(context.Context) error {
		if err := c.locked(s.reserveContext); err != nil {
			return err
		}
		id, err := s.newContext(s.ctx, c.connection, params)
		return s.locked(func() error {
			s.pending.contexts--
			if err != nil {
				return err
			}
			if withSession {
				s.closeWith(c.session, id)
			}
			return c.answer(cdp.Params{"browserContextId": id})
		})
	})
	return nil
}

func (s *Scope) reserveContext() error {
	if limit := s.browser.config.Limits.Contexts; len(s.extraContexts())+s.pending.contexts+1 >= limit {
		return fmt.Errorf("a lease may have %d contexts, with its default one (--max-contexts): close one first", limit)
	}
	if err := s.browser.checkDescriptors(s.demand(s.pending.pages, s.pending.contexts+1)); err != nil {
		return fmt.Errorf("%w: close a context first", err)
	}
	s.pending.contexts++
	return nil
}

// closeWith closes a context when a session ends.
func (s *Scope) closeWith(creator *session, id string) {
	if in := s.browser.contexts[id]; in != nil {
		in.creator = creator
	}
	if creator.madeContexts && !creator.gone {
		return
	}
	creator.madeContexts = true
	creator.whenDetached(func() {
		for _, id := range s.extraContexts() {
			if s.browser.contexts[id].creator == creator {
				s.spawn(func() { s.closeAbandoned(id) })
			}
		}
	})
}

func (s *Scope) closeAbandoned(id string) {
	if err := s.closeContext(id); err != nil && s.ctx.Err() == nil {
		s.browser.config.Log.Debug("a context was not disposed with its session", "lease", s.options.ID, "error", err)
	}
}

func (s *Scope) checkExtra(id string) error {
	if id == s.home.id || s.browser.ledger.ContextOwner(id) != s {
		return refusal("Failed to find context with id %s", id)
	}
	return nil
}

// closeContext disposes a context for a client. If it fails, the context still goes with the lease.
func (s *Scope) closeContext(id string) error {
	if err := s.locked(func() error { return s.checkExtra(id) }); err != nil {
		return err
	}
	s.beforeClose(context.WithoutCancel(s.ctx), Closing{Contexts: []string{id}})
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx) // Dispose has it, after the final hooks
	}
	var recycled bool
	err := s.locked(func() error {
		err := s.checkExtra(id) // another command may have closed it meanwhile
		recycled = err == nil && s.recycle(id)
		return err
	})
	if err == nil && !recycled {
		err = s.browser.disposeContext(s.ctx, id)
	}
	if err != nil {
		return err
	}
	return s.downloads.DropContext(s.ctx, id)
}

func disposeBrowserContext(c *Command) error {
	id := c.Params.String("browserContextId")
	c.Aside(func(context.Context) error {
		if err := c.scope.closeContext(id); err != nil {
			return err
		}
		return c.answer(nil)
	})
	return nil
}

func getBrowserContexts(c *Command) error {
	return c.locked(func() error {
		result := cdp.Params{"browserContextIds": append([]string{}, c.scope.extraContexts()...)}
		if id := c.scope.home.id; id != "" {
			result["defaultBrowserContextId"] = id
		}
		return c.answer(result)
	})
}
