// Package reuse hands a lease's default context, alive and with its pages, to the next lease with the same key.
package reuse

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Limits end the reuse of a context.
type Limits struct {
	IdleTime time.Duration
	Uses     int
	Idle     int // contexts that wait for a holder, of all keys together
}

// Keeper keeps the contexts between their leases.
type Keeper struct {
	limits   Limits
	log      *slog.Logger
	discards sync.WaitGroup

	mu     sync.Mutex
	held   map[key]bool
	idle   []*kept // oldest first
	closed bool
}

type key struct{ tenant, name string }

type kept struct {
	key     key
	parked  *scope.Parked
	browser *pool.Browser
	made    lease.Options // of the lease that made it
	uses    int
	expiry  *time.Timer
	forget  func() // its place in the pool
	unwatch func() bool
}

// New makes a Keeper.
func New(limits Limits, log *slog.Logger) *Keeper {
	return &Keeper{limits: limits, log: log, held: map[key]bool{}}
}

// Feature serves the leases that have a reuse key.
func (k *Keeper) Feature() pool.Feature { return pool.Feature{Prepare: k.prepare} }

var errKeyHeld = refuse.NoBrowser.Errorf("another lease holds the reuse key")

func (k *Keeper) prepare(request *pool.Request) (pool.Join, error) {
	options := request.Options
	if options.Reuse == "" {
		return nil, nil
	}
	if options.Borrow || options.Exclusive {
		return nil, refuse.Invalid.Errorf("--reuse keeps a context on a shared browser, so it cannot go with --borrow or --exclusive")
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
			return k.idle[i].browser.ID
		}
		return ""
	}
	return k.join, nil
}

func (k *Keeper) find(name key) int {
	return slices.IndexFunc(k.idle, func(c *kept) bool { return c.key == name })
}

func (k *Keeper) join(_ context.Context, l *pool.Lease) error {
	c, err := k.take(l)
	if err != nil {
		return err
	}
	hooks := scope.Hooks{Disposed: func() {
		k.mu.Lock()
		delete(k.held, c.key)
		k.mu.Unlock()
		l.Browser.Wake()
	}}
	if c.uses+1 < k.limits.Uses {
		hooks.Keep = func(parked *scope.Parked) {
			k.keep(&kept{key: c.key, parked: parked, browser: c.browser, made: c.made, uses: c.uses + 1})
		}
	}
	l.Scope.Use(hooks)
	if c.parked == nil {
		return nil
	}
	l.Placement.Reused = true
	return l.Scope.Adopt(c.parked)
}

// take makes the lease the key's one holder, and returns what was kept for it, which may be nothing.
func (k *Keeper) take(l *pool.Lease) (*kept, error) {
	name := key{l.Tenant, l.Options.Reuse}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.held[name] {
		return nil, errKeyHeld // it was free when the lease was placed
	}
	k.held[name] = true
	if i := k.find(name); i >= 0 {
		c := k.remove(i)
		if c.browser == l.Browser && c.parked.Fit() && madeAlike(c.made, l.Options) {
			return c, nil
		}
		k.discard(c)
	}
	return &kept{key: name, browser: l.Browser, made: l.Options}, nil
}

// madeAlike compares what is fixed when a context is made.
func madeAlike(a, b lease.Options) bool {
	return a.Profile == b.Profile && a.Tunnel == b.Tunnel && slices.Equal(a.Expose, b.Expose) &&
		slices.Equal(a.LaunchFlags, b.LaunchFlags)
}

func (k *Keeper) keep(c *kept) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return // its browser has been closed or let go, and the context with it
	}
	expire := func() { go k.expire(c) }
	c.expiry = time.AfterFunc(k.limits.IdleTime, expire)
	c.forget = c.browser.Keep(expire)
	c.unwatch = context.AfterFunc(c.parked.Context(), expire)
	k.idle = append(k.idle, c)
	if len(k.idle) > k.limits.Idle {
		k.discard(k.remove(0))
	}
}

func (k *Keeper) expire(c *kept) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if i := slices.Index(k.idle, c); i >= 0 {
		k.discard(k.remove(i))
	}
}

func (k *Keeper) remove(i int) *kept {
	c := k.idle[i]
	c.expiry.Stop()
	c.forget()
	c.unwatch()
	k.idle = slices.Delete(k.idle, i, i+1)
	return c
}

const discardRetry = time.Second

// discard tries until the context is gone, which it also is with its browser.
func (k *Keeper) discard(c *kept) {
	k.discards.Go(func() {
		for err := c.parked.Discard(c.browser.Context()); err != nil; err = c.parked.Discard(c.browser.Context()) {
			k.log.Warn("cannot dispose of a reused context yet", "error", err)
			time.Sleep(discardRetry)
		}
	})
}

// Close follows the pool's, and lets go of what is kept.
func (k *Keeper) Close() {
	k.mu.Lock()
	for k.closed = true; len(k.idle) > 0; {
		k.discard(k.remove(0))
	}
	k.mu.Unlock()
	k.discards.Wait()
}
