package scope

import (
	"context"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/downloads"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// These rules hand a lease's download commands to package downloads.

// setDownloadBehavior succeeds also where no download can reach the worker: Playwright cannot connect without it.
func setDownloadBehavior(c *Command) (err error) {
	s := c.scope
	setting := downloads.Setting{Behavior: c.Params.String("behavior"), Path: c.Params.String("downloadPath")}
	if err := setting.Check(); err != nil {
		return err
	}
	if c.Method == "Browser.setDownloadBehavior" {
		if c.ContextID, err = c.namedContext(contextNotFound); err != nil {
			return err
		}
		on := c.Params.Bool("eventsEnabled")
		err = c.locked(func() error {
			s.downloads.Listen(c.Client(), on)
			return nil
		})
	}
	apply := func(ctx context.Context, id string) error { return s.downloads.Set(ctx, id, setting) }
	switch {
	case err != nil:
	case c.inOwnersContext():
		s.withLock(func() { s.downloads.SetBorrowed(setting) })
	case c.ContextID == "":
		err = s.home.setUp(c.Context(), apply)
	default:
		err = apply(c.Context(), c.ContextID)
	}
	if err != nil {
		return err
	}
	return c.answer(nil)
}

func cancelDownload(c *Command) error {
	guid := c.Params.String("guid")
	if _, err := c.namedContext(contextNotFound); err != nil {
		return err
	}
	c.viaBrowser()
	return c.locked(func() error {
		d, own := c.scope.downloads.Abort(guid)
		if !own {
			return envelope.Errorf(envelope.CodeInvalidParams, "No download item found for the given GUID")
		}
		c.Params.Delete("browserContextId")
		if !d.Borrowed {
			c.Params.Set("browserContextId", d.ContextID)
		}
		return nil
	})
}

// origin is a downloads.Origin for a download that began in the target, which may be nil.
func (t *target) origin(string) (l *downloads.Lease, contextID string, known bool) {
	if t == nil {
		return nil, "", false
	}
	if s := t.scope(); s != nil {
		l = s.downloads
	}
	return l, t.Context, true
}

func (b *Browser) originOf(frameID string) (*downloads.Lease, string, bool) {
	return b.targets[frameID].origin(frameID)
}

func hasFrame(tree cdp.FrameTree, id string) bool {
	inside := func(child cdp.FrameTree) bool { return hasFrame(child, id) }
	return tree.Frame.ID == id || slices.ContainsFunc(tree.ChildFrames, inside)
}

// findFrame asks all documents at once, since any may be busy.
func (s *Scope) findFrame(ctx context.Context, frameID string) (contextID string) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var asking sync.WaitGroup
	var first sync.Once
	for _, t := range s.documents() {
		asking.Go(func() {
			var result struct{ FrameTree cdp.FrameTree }
			err := s.Visit(ctx, t.ID, func(page cdp.Session) error { return page.Call(ctx, "Page.getFrameTree", nil, &result) })
			if err == nil && hasFrame(result.FrameTree, frameID) {
				first.Do(func() { contextID = t.Context })
				stop()
			}
		})
	}
	asking.Wait()
	return contextID
}
