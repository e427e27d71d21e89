package files

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Bounds on what one command may name.
const (
	maxPaths      = 10_000
	maxPathLength = 4096
)

// uploads has the rules that replace a worker's paths with staged ones.
type uploads struct {
	worker   *worker
	staging  *staging
	unable   error
	sessions sync.Map // *session by scope.Client
}

// session is the upload state of one client session.
type session struct {
	// previous is closed when the last command is done. A drag's events must keep their order.
	previous chan struct{}
	// All events of a drag name its files, which are fetched for the first.
	dragged, draggedStaged []string
}

func (u *uploads) rules() map[string]scope.Rule {
	return map[string]scope.Rule{
		"DOM.setFileInputFiles":   u.setFileInputFiles,
		"Input.dispatchDragEvent": u.dispatchDragEvent,
		"DOM.getFileInfo":         u.getFileInfo,
	}
}

func (u *uploads) setFileInputFiles(c *scope.Command) error {
	return u.inTurn(c, c.Params, func(ctx context.Context, _ *session, paths []string) error {
		staged, err := u.fetchAll(ctx, c.ContextID, paths)
		c.Params.Set("files", staged)
		return err
	})
}

func (u *uploads) dispatchDragEvent(c *scope.Command) error {
	kind, data := c.Params.String("type"), c.Params.Object("data")
	return u.inTurn(c, data, func(ctx context.Context, s *session, paths []string) error {
		if kind == "dragEnter" || !slices.Equal(paths, s.dragged) || len(paths) == 0 {
			staged, err := u.fetchAll(ctx, c.ContextID, paths)
			if err != nil {
				return err
			}
			s.dragged, s.draggedStaged = paths, staged
		}
		data.Set("files", s.draggedStaged)
		c.Params.Set("data", data)
		if kind == "drop" || kind == "dragCancel" {
			s.dragged = nil
		}
		return nil
	})
}

// inTurn has replace change the files in holder, after the session's earlier uploads. Other commands go ahead.
func (u *uploads) inTurn(
	c *scope.Command, holder *envelope.Object, replace func(context.Context, *session, []string) error,
) error {
	paths := holder.Strings("files")
	if err := u.check(c, paths); err != nil {
		return err
	}
	s := u.sessionOf(c)
	if len(paths) == 0 && wait.IsOver(s.previous) {
		return nil
	}
	hasFiles, previous, done := holder.Has("files"), s.previous, make(chan struct{})
	s.previous = done
	c.OnDone(func() { close(done) })
	c.Aside(func(ctx context.Context) error {
		if !wait.On(ctx, previous) {
			return context.Cause(ctx)
		}
		if !hasFiles {
			return nil
		}
		return replace(ctx, s, slices.DeleteFunc(paths, func(path string) bool { return path == "" })) // as Chrome does
	})
	return nil
}

func (u *uploads) check(c *scope.Command, paths []string) error {
	switch {
	case c.Params.Err() != nil || len(paths) == 0:
		return c.Params.Err()
	case u.unable != nil:
		return fmt.Errorf("cannot upload by path: %w", u.unable)
	case len(paths) > maxPaths:
		return fmt.Errorf("a command may upload %d paths", maxPaths)
	case slices.ContainsFunc(paths, func(path string) bool { return len(path) > maxPathLength }):
		return fmt.Errorf("an upload's path may be %d bytes long", maxPathLength)
	}
	return nil
}

func (u *uploads) sessionOf(c *scope.Command) *session {
	client, fresh := c.Client(), &session{previous: make(chan struct{})}
	close(fresh.previous)
	s, known := u.sessions.LoadOrStore(client, fresh)
	if !known {
		c.OnDetach(func() { u.sessions.Delete(client) })
	}
	return s.(*session)
}

// getFileInfo tells a file's path as the client knows it.
func (u *uploads) getFileInfo(c *scope.Command) error {
	in := u.staging.area(c.ContextID)
	c.OnResult(func(result *envelope.Object) {
		if asked, ok := u.staging.origin(in, result.String("path")); ok {
			result.Set("path", asked)
		}
	})
	return nil
}
