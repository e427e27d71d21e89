package profiles

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// saving is one lease's --save-profile. Clients close their contexts before they release, so the last one used is
// captured as it closes, and stored only when the release has come.
type saving struct {
	usage usage
	scope scope.Access
	start *storagestate.State

	mu       sync.Mutex // held while a context is captured, so that the end waits for a close that is under way
	captured *used
	state    *storagestate.State
	err      error
}

func saveOnRelease(
	ctx context.Context, l *pool.Lease, store *Store, start *storagestate.State, log *slog.Logger,
) error {
	s := &saving{scope: l.Scope, start: start}
	s.usage = usage{contexts: map[string]*used{}, sites: map[*scope.Watch]string{}}
	id := idOf(l.Spec)
	done := store.savers.add(l.Scope.Context(), id.profile())
	l.Scope.Use(scope.Hooks{
		Observe: s.usage.rules(), Disposed: done,
		BeforeClose: func(ctx context.Context, closing scope.Closing) error {
			s.beforeClose(ctx, closing)
			if !closing.Final {
				return nil
			}
			defer done()
			err := s.save(store, id)
			if err == nil {
				return nil
			}
			log.Warn("a profile was not saved", "lease", l.ID, "profile", id.Name, "error", err)
			return fmt.Errorf("the profile %q was not saved: %w", id.Name, err)
		},
	})
	return l.Scope.Watch(ctx, s.usage.watch)
}

func (s *saving) unclean() bool {
	end, ended := lease.EndOf(s.scope.Context())
	return ended && end.Reason != lease.Released
}

func (s *saving) beforeClose(ctx context.Context, closing scope.Closing) {
	if len(closing.Contexts) == 0 || s.unclean() {
		return // a page's storage outlives it
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last, areas := s.usage.lastUsed(closing.Contexts)
	if last == nil || last == s.captured || !slices.Contains(closing.Contexts, last.id) {
		return
	}
	s.captured = last
	s.state, s.err = capture(ctx, s.scope, last.id, areas, s.start)
	if errors.Is(s.err, context.DeadlineExceeded) {
		s.err = fmt.Errorf("the browser took more than %s: %w", scope.CloseDeadline, s.err)
	}
}

func (s *saving) save(store *Store, id ID) error {
	if s.unclean() {
		return errors.New("only a clean release saves it")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	last, _ := s.usage.lastUsed(nil)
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

// savers knows the leases that will save a profile. A client's close returns before the save is done, and what its
// worker does next should find the new state.
type savers struct {
	mu sync.Mutex
	of map[ID][]*saver
}

type saver struct {
	lease context.Context
	saved chan struct{}
}

// add returns the function to call once the lease has been saved, or will not be. It can be called twice.
func (s *savers) add(lease context.Context, id ID) (done func()) {
	added := &saver{lease, make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.of[id] = append(s.of[id], added)
	return sync.OnceFunc(func() {
		close(added.saved)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.of[id] = slices.DeleteFunc(s.of[id], func(other *saver) bool { return other == added })
		if len(s.of[id]) == 0 {
			delete(s.of, id)
		}
	})
}

// await waits for those of a profile's savers that have ended.
func (s *savers) await(id ID) {
	s.mu.Lock()
	ended := slices.DeleteFunc(slices.Clone(s.of[id]), func(other *saver) bool { return other.lease.Err() == nil })
	s.mu.Unlock()
	deadline := time.Now().Add(2 * scope.CloseDeadline)
	for _, other := range ended {
		wait.AtMost(time.Until(deadline), other.saved)
	}
}
