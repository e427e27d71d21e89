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
	"github.com/browserbroker/browserbroker/internal/feature/profiles/storagestate"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// restoreTimeout bounds the filling of one context, since a hidden page that crashes answers nothing.
const restoreTimeout = time.Minute

// Feature starts a lease's contexts with its profile, and saves that if the lease asks.
func Feature(store *Store, log *slog.Logger) pool.Feature {
	join := func(ctx context.Context, l *pool.Lease) error {
		start, err := store.Load(idOf(l.Spec)) // now, since it may have been saved while the worker waited
		if errors.Is(err, refuse.NoProfile) && l.Options.SaveProfile {
			start, err = &storagestate.State{}, nil
		}
		if err != nil {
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
	}
	return pool.Feature{Prepare: func(request *pool.Request) (pool.Join, error) {
		switch options := request.Options; {
		case options.Profile == "" && (options.SaveProfile || options.ProfileDraft != ""):
			return nil, refuse.Invalid.Errorf("--save-profile needs the profile's name: add --profile NAME")
		case options.Profile == "":
			return nil, nil
		case options.Borrow:
			return nil, refuse.Invalid.Errorf("a borrowed lease has the logins of the browser's owner, which a profile " +
				"may neither change nor copy: leave out --profile or --borrow")
		case options.SaveProfile:
			return join, idOf(request.Spec).Check()
		}
		return join, store.find(idOf(request.Spec))
	}}
}

func idOf(spec lease.Spec) ID {
	return ID{spec.Tenant, spec.Options.Profile, spec.Options.ProfileDraft}
}

// restore fills a context that no client has seen yet.
func restore(ctx context.Context, s scope.Access, contextID string, state *storagestate.State) error {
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
