package scope

import (
	"context"
	"errors"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// browserContext is a context that the broker made.
type browserContext struct {
	route     Route // may be nil
	downloads DownloadSetting
	warm      *target   // a blank page that no client has seen, for the first createTarget
	hiding    int       // createTarget commands in flight for a HiddenPage
	withheld  []*target // pages that appeared meanwhile
}

var errNoContexts = refusal("this browser cannot create contexts: open pages in the default one, with --borrow")

// newContext gives the lease a context, a warm one if the client asked for nothing special.
func (s *Scope) newContext(ctx context.Context, params *envelope.Object) (id string, err error) {
	if !s.options.Capabilities.Contexts {
		return "", errNoContexts
	}
	for _, h := range s.hooks {
		if h.ContextParams != nil {
			h.ContextParams(params)
		}
	}
	if len(params.Keys()) == 0 {
		id = s.takeSpare()
	}
	if id == "" {
		if id, err = s.createContext(ctx, params); err != nil {
			return "", err
		}
	}
	if err := s.prepareContext(ctx, id); err != nil {
		return "", errors.Join(err, s.disposeContext(s.ctx, id))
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
	return s.startDownloads(ctx, id)
}

// createContext has the root session create it, so that a dead broker leaves none behind.
func (s *Scope) createContext(ctx context.Context, params *envelope.Object) (string, error) {
	b, made := s.browser, &browserContext{}
	if err := s.locked(s.beginWork); err != nil {
		return "", err
	}
	var created struct{ BrowserContextID string }
	finish := func(err error) error {
		defer s.endWork()
		if err != nil {
			made.closeRoute()
			return err
		}
		b.contexts[created.BrowserContextID] = made
		s.ownContext(created.BrowserContextID)
		b.DenyDownloads(created.BrowserContextID)
		return nil
	}
	if b.network != nil {
		route, err := b.network.Route(s.options.ID, params)
		if err != nil {
			return "", s.locked(func() error { return finish(err) })
		}
		made.route = route
	}
	params.Set("disposeOnDetach", true)
	err := b.exchange(ctx, "", "Target.createBrowserContext", params, func(reply envelope.Message) error {
		return finish(reply.Decode(&created))
	})
	if err != nil {
		if b.Context().Err() != nil { // no reply will be handled
			s.withLock(made.closeRoute)
		}
		return "", err
	}
	return created.BrowserContextID, nil
}

func (s *Scope) ownContext(id string) {
	s.browser.ledger.SetContext(id, s)
	if s != s.browser.spares {
		s.browser.served++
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
	delete(b.contexts, id)
	b.ledger.SetContext(id, nil)
}

// withDefault runs a step while nobody else makes or sets up the lease's default context.
func (s *Scope) withDefault(ctx context.Context, step func() error) error {
	select {
	case s.making <- struct{}{}:
		defer func() { <-s.making }()
		return step()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// DefaultContext returns the id of the lease's default context, which is empty for a borrowed lease. It is made on
// first use, because Playwright's suites never use it.
func (s *Scope) DefaultContext() (id string, err error) {
	if s.options.Borrowed {
		return "", nil
	}
	// The lease's own context, not a connection's: one that left half way would leave a second default behind.
	err = s.withDefault(s.ctx, func() error {
		if id = s.defaultContext; id != "" {
			return nil
		}
		if id, err = s.newContext(s.ctx, envelope.ParseObject(nil)); err != nil {
			return err
		}
		s.withLock(func() { s.defaultContext = id })
		if s.defaultSetUp != nil {
			return s.defaultSetUp(s.ctx, id)
		}
		return nil
	})
	return id, err
}

// setUpDefault applies a setting to the default context now, or when it is made. It replaces an earlier one.
func (s *Scope) setUpDefault(ctx context.Context, apply func(ctx context.Context, contextID string) error) error {
	return s.withDefault(ctx, func() error {
		if s.defaultContext == "" {
			s.defaultSetUp = apply
			return nil
		}
		return apply(ctx, s.defaultContext)
	})
}

// extraContexts lists the contexts that the lease's clients asked for.
func (s *Scope) extraContexts() []string {
	return slices.DeleteFunc(s.browser.ledger.Contexts(s), func(id string) bool { return id == s.defaultContext })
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
		id, err = c.scope.DefaultContext()
	}
	if c.Params.Delete("browserContextId"); id != "" {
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
		id, err := s.newContext(s.ctx, params)
		return s.locked(func() error {
			if s.newContexts--; err != nil {
				return err
			}
			if withSession {
				c.session.whenDetached(func() { s.spawn(func() { s.closeAbandoned(id) }) })
			}
			return c.answer(cdp.Params{"browserContextId": id})
		})
	})
	return nil
}

func (s *Scope) reserveContext() error {
	if limit := s.browser.config.Limits.Contexts; len(s.extraContexts())+s.newContexts+1 >= limit {
		return refusal("a lease may have %d contexts, with its default one (--max-contexts): close one first", limit)
	}
	if err := s.checkDescriptors(s.newPages, s.newContexts+1); err != nil {
		return refusal("%v: close a context first", err)
	}
	s.newContexts++
	return nil
}

func (s *Scope) closeAbandoned(id string) {
	if err := s.closeContext(id); err != nil && s.ctx.Err() == nil {
		s.browser.config.Log.Debug("a context was not disposed with its session", "lease", s.options.ID, "error", err)
	}
}

// closeContext disposes a context for a client. If it fails, the context still goes with the lease.
func (s *Scope) closeContext(id string) error {
	err := s.locked(func() error {
		if !slices.Contains(s.extraContexts(), id) {
			return refusal("Failed to find context with id %s", id)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.beforeClose(context.WithoutCancel(s.ctx), Closing{Contexts: []string{id}})
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx) // Dispose has it, after the final hooks
	}
	if err := s.disposeContext(s.ctx, id); err != nil {
		return err
	}
	if err := s.awaitDeliveries(s.ctx, id); err != nil {
		return err
	}
	s.withLock(func() { s.forgetDownloads(id) })
	if s.downloader != nil {
		s.downloader.DropFolder(id)
	}
	return nil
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
		if id := c.scope.defaultContext; id != "" {
			result["defaultBrowserContextId"] = id
		}
		return c.answer(result)
	})
}
