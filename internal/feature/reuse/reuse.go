// Package reuse hands a lease's default context, alive and with its pages, to the next lease with the same key.
package reuse

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Limits end the reuse of a context.
type Limits struct {
	IdleTime time.Duration
	Uses     int
	Idle     int // contexts that wait for a holder, of all keys together
}

// Keeper knows whose turn it is at each key, and which kept context is that key's.
type Keeper struct {
	limits Limits

	mu   sync.Mutex
	held map[key]bool
	idle []*kept // oldest first
}

type key struct{ tenant, name string }

type kept struct {
	*recycle.Kept
	key       key
	browserID string
	made      lease.Options // of the lease that made it
	uses      int
}

// New makes a Keeper.
func New(limits Limits) *Keeper { return &Keeper{limits: limits, held: map[key]bool{}} }

// Feature serves the leases that have a reuse key.
func (k *Keeper) Feature() pool.Feature { return pool.Feature{Prepare: k.prepare} }

var errKeyHeld = refuse.NoBrowser.Errorf("another lease holds the reuse key")

func (k *Keeper) prepare(request *pool.Request) (pool.Join, error) {
	options := request.Options
	if options.Reuse == "" {
		return nil, nil
	}
	if options.Borrow || options.Exclusive {
		return nil, refuse.Invalid.Errorf("--reuse needs a shared browser, so it cannot go with --borrow or --exclusive")
	}
	name := key{request.Tenant, options.Reuse}
	request.Blocked = func() error {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.held[name] {
			return errKeyHeld
		}
		return nil
	}
	request.Prefer = func() string {
		k.mu.Lock()
		defer k.mu.Unlock()
		if i := k.find(name); i >= 0 {
			return k.idle[i].browserID
		}
		return ""
	}
	return k.join, nil
}

func (k *Keeper) find(name key) int {
	return slices.IndexFunc(k.idle, func(c *kept) bool { return c.key == name })
}

func (k *Keeper) join(_ context.Context, l *pool.Lease) error {
	name := key{l.Tenant, l.Options.Reuse}
	last, err := k.take(name)
	if err != nil {
		return err
	}
	next := &kept{key: name, browserID: l.Browser.ID, made: l.Options, uses: 1}
	if last != nil {
		defer last.Discard() // unless it is adopted
	}
	if last != nil && madeAlike(last.made, l.Options) {
		l.Placement.Reused, err = l.Scope.Adopt(last.Kept)
	}
	if l.Placement.Reused {
		next.uses += last.uses
	}
	hooks := scope.Hooks{Disposed: func() {
		k.mu.Lock()
		delete(k.held, name)
		k.mu.Unlock()
		l.Browser.Wake()
	}}
	if next.uses < k.limits.Uses && err == nil {
		hooks.Keep = func(shelved *recycle.Kept) {
			next.Kept = shelved
			k.keep(next)
		}
	}
	l.Scope.Use(hooks)
	return err
}

// take makes the caller the key's one holder, and returns what was kept for it, if anything.
func (k *Keeper) take(name key) (*kept, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.held[name] {
		return nil, errKeyHeld // it was free when the lease left the queue
	}
	k.held[name] = true
	i := k.find(name)
	if i < 0 {
		return nil, nil
	}
	last := k.idle[i]
	k.idle = slices.Delete(k.idle, i, i+1)
	return last, nil
}

// madeAlike compares what is fixed when a context is made.
func madeAlike(a, b lease.Options) bool {
	return a.Profile == b.Profile && a.Tunnel == b.Tunnel && slices.Equal(a.Expose, b.Expose) &&
		slices.Equal(a.LaunchFlags, b.LaunchFlags)
}

func (k *Keeper) keep(c *kept) {
	expiry := time.AfterFunc(k.limits.IdleTime, c.Discard)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.idle = append(k.idle, c)
	if len(k.idle) > k.limits.Idle {
		go k.idle[0].Discard() // not under this lock, which the queue waits for
		k.idle = slices.Delete(k.idle, 0, 1)
	}
	context.AfterFunc(c.Context(), func() {
		expiry.Stop()
		k.mu.Lock()
		defer k.mu.Unlock()
		k.idle = slices.DeleteFunc(k.idle, func(other *kept) bool { return other == c })
	})
}
