// Package recycle owns the life of each context that the broker makes in a browser: its state, the shelf on which it
// waits while no lease has it, and the ids that it is known by.
//
// A renderer belongs to one context, and starting it and compiling the same scripts in it again is much of a test's
// cost. So a context that a client closes is wiped, and serves that client's next one. docs/recycling.md says when.
//
// The browser's lock guards all state here. Methods expect it to be held, unless they take a context or say otherwise.
package recycle

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools"
)

// Host is the browser, as its contexts need it.
type Host interface {
	// Start runs a task in the background, or reports false if the browser has gone.
	Start(task func()) bool
	// OpenBlank makes a context of the broker's own, with a spare page.
	OpenBlank(ctx context.Context) (*Context, error)
	// Attach opens a session on a page. onEvent may be nil, and also hears the sessions that this one attaches.
	Attach(ctx context.Context, pageID string, onEvent cdp.Handler) (cdp.Session, error)
	// Rename follows a change of id. From then on, the context or target is a new one to all that use the browser.
	Rename(old, id string)
	// Dispose removes a context that no lease has, without waiting.
	Dispose(contextID string)
}

// Config describes a browser to its shelf.
type Config struct {
	Host     Host
	Conn     *cdp.Conn
	Lock     sync.Locker
	Version  devtools.Version
	Launched bool
	Canaries *Canaries
	Closed   *prometheus.CounterVec // by outcome
	Log      *slog.Logger
}

// Shelf has one browser's contexts.
type Shelf struct {
	config   Config
	aliases  aliases
	pristine atomic.Pointer[pristine] // once a new page has been seen
	forReuse atomic.Int32             // how many wait for a lease with their key

	kept        []*Kept    // oldest first
	withSpares  []*Context // of leases, oldest first, with some that have none any more
	keepsFrames bool       // so no page of the browser can be wiped
}

// NewShelf also sets the connection up to translate ids.
func NewShelf(config Config) *Shelf {
	s := &Shelf{config: config}
	for _, reason := range reasons {
		config.Closed.WithLabelValues(string(reason)) // so that each series starts at zero
	}
	config.Conn.Translate(s.aliases.swap)
	return s
}

// Recycles is false for full Chrome, which keeps a page's permission decisions and starts a new renderer anyway. It
// needs no lock.
func (s *Shelf) Recycles() bool { return s.config.Launched && s.config.Version.IsShell() }

func (s *Shelf) withLock(f func()) {
	s.config.Lock.Lock()
	defer s.config.Lock.Unlock()
	f()
}

// Purpose is why a context is on the shelf.
type Purpose int

// The purposes.
const (
	Warm      Purpose = iota // it has never been used
	Reuse                    // it waits, as it is, for the next lease with its key
	Recycling                // it waits for the next context of the client that closed it
)

// Kept is one stay of a context on the shelf. Nobody owns the targets in it.
type Kept struct {
	context *Context
	purpose Purpose
	ctx     context.Context
	cancel  context.CancelFunc
}

func (c *Context) shelve(why Purpose, state State) *Kept {
	s := c.shelf
	c.kept = &Kept{context: c, purpose: why}
	c.kept.ctx, c.kept.cancel = context.WithCancel(s.config.Conn.Context())
	s.kept = append(s.kept, c.kept)
	if why == Reuse {
		s.forReuse.Add(1)
	}
	c.enter(state)
	return c.kept
}

func (c *Context) unshelve() {
	s, k := c.shelf, c.kept
	if k == nil {
		return
	}
	s.kept = slices.DeleteFunc(s.kept, func(other *Kept) bool { return other == k })
	if k.purpose == Reuse {
		s.forReuse.Add(-1)
	}
	c.kept = nil
	k.cancel()
}

// Context ends when the context has left the shelf, or its browser has gone. It needs no lock.
func (k *Kept) Context() context.Context { return k.ctx }

// Discard disposes of the context without waiting, unless it has left the shelf. It takes the lock.
func (k *Kept) Discard() {
	k.context.shelf.withLock(func() {
		if k.context.kept == k {
			k.context.Discard()
		}
	})
}

// Take returns a context for a lease to use, or nil if it has left this shelf or was never on it.
func (s *Shelf) Take(k *Kept) *Context {
	if !slices.Contains(s.kept, k) || k.ctx.Err() != nil {
		return nil
	}
	k.context.enter(InUse)
	return k.context
}

// TakeWarm returns the oldest warm context, or nil.
func (s *Shelf) TakeWarm() *Context {
	if warm := s.waiting(Warm); len(warm) > 0 {
		return s.Take(warm[0].kept)
	}
	return nil
}

// waiting lists contexts on the shelf, oldest first.
func (s *Shelf) waiting(purposes ...Purpose) (found []*Context) {
	for _, k := range s.kept {
		if slices.Contains(purposes, k.purpose) {
			found = append(found, k.context)
		}
	}
	return found
}

// Count says how many contexts are kept for some purposes.
func (s *Shelf) Count(purposes ...Purpose) int { return len(s.waiting(purposes...)) }

// AwaitingReuse is Count(Reuse) for a caller without the lock.
func (s *Shelf) AwaitingReuse() int { return int(s.forReuse.Load()) }

// Discard disposes of the contexts that are kept for some purposes.
func (s *Shelf) Discard(purposes ...Purpose) {
	for _, c := range s.waiting(purposes...) {
		c.Discard()
	}
}

// AddWarm makes a warm context, whose spare page has a running renderer.
func (s *Shelf) AddWarm(ctx context.Context) error {
	c, err := s.openSampled(ctx)
	if err == nil {
		s.withLock(func() { c.Keep(Warm) })
	}
	return err
}

// openSampled makes a context, and learns from its page how a new one looks.
func (s *Shelf) openSampled(ctx context.Context) (*Context, error) {
	c, err := s.config.Host.OpenBlank(ctx)
	if err != nil {
		return nil, err
	}
	var page *Target
	s.withLock(func() { page = c.spare })
	if err := page.sample(ctx); err != nil {
		s.withLock(c.Discard)
		return nil, err
	}
	return c, nil
}

// newPage is how a new page looks. Warm pages tell, unless the browser keeps none.
func (s *Shelf) newPage(ctx context.Context) (*pristine, error) {
	if s.pristine.Load() == nil {
		c, err := s.openSampled(ctx)
		if err != nil {
			return nil, err
		}
		s.withLock(c.Discard)
	}
	return s.pristine.Load(), nil
}
