package profiles

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/storagestate"
)

// saving is one lease's --save-profile. Clients close their contexts before they release, so the last one used is
// captured as it closes, and stored only when the release has come.
type saving struct {
	usage
	start *storagestate.State

	mu       sync.Mutex // held while a context is captured, so that the end waits for a close that is under way
	captured *used
	state    *storagestate.State
	err      error
}

func saveOnRelease(ctx context.Context, l *pool.Lease, store *Store, start *storagestate.State, log *slog.Logger) error {
	s := &saving{usage: usage{scope: l.Scope, contexts: map[string]*used{}, sites: map[*scope.Watch]string{}}, start: start}
	id := idOf(l.Spec)
	done := store.savers.add(l.Scope.Context(), id.profile())
	l.Scope.Use(scope.Hooks{
		Commands: s.rules(), BeforeClose: s.beforeClose, Disposed: done,
		Report: func() error {
			defer done()
			err := s.save(store, id)
			if err == nil {
				return nil
			}
			log.Warn("a profile was not saved", "lease", l.ID, "profile", id.Name, "error", err)
			return fmt.Errorf("the profile %q was not saved: %w", id.Name, err)
		},
	})
	return l.Scope.Watch(ctx, s.watch)
}

func (s *saving) unclean() bool {
	end, ended := s.scope.Ending()
	return ended && end.Reason != lease.Released
}

func (s *saving) beforeClose(ctx context.Context, closing scope.Closing) {
	if len(closing.Contexts) == 0 || s.unclean() {
		return // a page's storage outlives it
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var last *used
	s.scope.Locked(func() {
		last = s.last
		for _, id := range closing.Contexts {
			delete(s.contexts, id)
		}
	})
	if last == nil || last == s.captured || !slices.Contains(closing.Contexts, last.id) {
		return
	}
	s.captured = last
	if s.state, s.err = capture(ctx, s.scope, last, s.start); errors.Is(s.err, context.DeadlineExceeded) {
		s.err = fmt.Errorf("the browser took more than %s: %w", scope.CloseDeadline, s.err)
	}
}

func (s *saving) save(store *Store, id ID) error {
	if s.unclean() {
		return errors.New("only a clean release saves it")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var last *used
	s.scope.Locked(func() { last = s.last })
	switch {
	case last == nil:
		return nil
	case last != s.captured:
		return errors.New("its context was gone before it could be read")
	case s.err != nil:
		return s.err
	}
	_, err := store.Save(id, s.state)
	return err
}
