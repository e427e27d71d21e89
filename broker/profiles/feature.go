package profiles

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/storagestate"
)

// restoreTimeout bounds the filling of one context, since a hidden page that crashes answers nothing.
const restoreTimeout = time.Minute

// Feature starts a lease's contexts with its profile, and saves that if the lease asks. It must come before a
// feature that gives the lease a context.
func Feature(store *Store, log *slog.Logger) pool.Feature {
	return pool.Feature{
		Prepare: func(request *pool.Request) error {
			_, err := store.startOf(request.Spec)
			return err
		},
		Join: func(ctx context.Context, l *pool.Lease) error {
			start, err := store.startOf(l.Spec)
			if start == nil {
				return err
			}
			l.Scope.Use(scope.Hooks{ContextCreated: func(ctx context.Context, contextID string) error {
				if err := restore(ctx, l.Scope, contextID, start); err != nil {
					return fmt.Errorf("cannot give a context the profile %q: %w", l.Options.Profile, err)
				}
				return nil
			}})
			if !l.Options.SaveProfile {
				return nil
			}
			return saveOnRelease(ctx, l, store, start, log)
		},
	}
}

func idOf(spec lease.Spec) ID {
	return ID{spec.Tenant, spec.Options.Profile, spec.Options.ProfileDraft}
}

// startOf returns what a lease's contexts start with, or nil if it has no profile.
func (s *Store) startOf(spec lease.Spec) (*storagestate.State, error) {
	options := spec.Options
	switch {
	case options.Profile == "" && (options.SaveProfile || options.ProfileDraft != ""):
		return nil, lease.ErrInvalid.Errorf("--save-profile needs the profile's name: add --profile NAME")
	case options.Profile == "":
		return nil, nil
	case options.Borrow:
		return nil, lease.ErrInvalid.Errorf("a borrowed lease has the logins of the browser's owner, which a profile " +
			"may neither change nor copy: leave out --profile or --borrow")
	}
	state, err := s.Load(idOf(spec))
	if errors.Is(err, ErrNotFound) && options.SaveProfile {
		return &storagestate.State{}, nil
	}
	return state, err
}

// restore fills a context that no client has seen yet.
func restore(ctx context.Context, s *scope.Scope, contextID string, state *storagestate.State) error {
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	if err := setCookies(ctx, s.Browser().Root(), contextID, state.Cookies); err != nil {
		return err
	}
	v := visitor{scope: s, contextID: contextID}
	defer v.close()
	// Partitions first: in a browser that has none, an origin's own items then win.
	for _, partitioned := range []bool{true, false} {
		for i, origin := range state.Origins {
			if partitioned != (origin.PartitionKey != "") {
				continue
			}
			if _, err := v.visit(ctx, origin.Area, origin.LocalStorage); err != nil {
				return fmt.Errorf("origins[%d]: %w", i, err)
			}
		}
	}
	return nil
}
