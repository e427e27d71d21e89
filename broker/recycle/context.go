package recycle

import (
	"context"
	"fmt"
	"slices"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// State is where a context is in its life.
type State int

// The states. A context is on the shelf while it is Wiping or Ready.
const (
	InUse  State = iota // by a lease, or by the broker itself
	Parked              // in use, and the page that its client has closed is kept for the next
	Wiping              // its client has closed it
	Ready               // for a lease to take
	Gone                // disposed, or about to be
)

// moves has the states that may follow each.
var moves = map[State][]State{
	InUse:  {Parked, Wiping, Ready, Gone},
	Parked: {InUse, Wiping, Gone},
	Wiping: {Ready, InUse, Gone}, // in use again only to go with its lease
	Ready:  {InUse, Gone},
	Gone:   {Gone},
}

// Route is a context's way to the network. Its methods must not block.
type Route interface {
	// Pause cuts the context's requests, and refuses its connections until a lease has it again.
	Pause()
	// Refused counts the connections that have come during pauses.
	Refused() int
}

// Context is a browser context that the broker has made.
type Context struct {
	shelf   *Shelf
	id      string
	route   Route // may be nil
	state   State
	kept    *Kept     // while it is on the shelf
	targets []*Target // oldest first
	spare   *Target   // a blank page that no client can see, for the next createTarget
	use     use       // the latest, if it may be recycled
	changed wait.Change
}

// Add records a context that has just been made. route may be nil.
func (s *Shelf) Add(id string, route Route) *Context { return &Context{shelf: s, id: id, route: route} }

// ID is the context's id, which changes when it is recycled.
func (c *Context) ID() string { return c.id }

// State is the context's state.
func (c *Context) State() State { return c.state }

func (c *Context) enter(next State) {
	if !slices.Contains(moves[c.state], next) {
		panic(fmt.Sprintf("a context cannot go from state %d to %d", c.state, next))
	}
	c.state = next
	if !c.IsShelved() {
		c.unshelve()
	}
	c.changed.Notify()
}

// IsShelved reports whether the context is alive, and nobody has it.
func (c *Context) IsShelved() bool { return c.state == Wiping || c.state == Ready }

// Keep puts a context that is in use on the shelf as it is. It returns nil if the context has gone.
func (c *Context) Keep(why Purpose) *Kept {
	if c.state != InUse {
		return nil
	}
	return c.shelve(why, Ready)
}

// Discard disposes of a context that no lease has, without waiting.
func (c *Context) Discard() {
	if c.state != Gone {
		c.enter(Gone)
		c.shelf.config.Host.Dispose(c.id)
	}
}

// Forget follows the context's disposal, or the loss of its browser.
func (c *Context) Forget() {
	c.enter(Gone)
	c.shelf.aliases.drop(c.id)
}

// SetSpare keeps a new, blank page for the context's first createTarget.
func (c *Context) SetSpare(page *Target) { c.spare, page.plain = page, true }

// AwaitSpare waits while a parked page is not blank yet.
func (c *Context) AwaitSpare(ctx context.Context) {
	_ = c.until(ctx, func() bool { return c.spare == nil || !c.spare.blanking }) // then there is none to take
}

// TakeSpare returns the spare page, or nil. The caller shows it to a client, or closes it.
func (c *Context) TakeSpare() *Target {
	page := c.spare
	if page == nil || page.blanking || c.IsShelved() { // a createTarget may race with the closing of its context
		return nil
	}
	c.dropSpare()
	return page
}

// maxSpares bounds the renderers that are kept for a lease which leaves contexts open without a page.
const maxSpares = 8

// limitSpares closes the oldest spare pages of the lease that has the context.
func (s *Shelf) limitSpares(latest *Context) {
	if latest.spare == nil {
		return
	}
	s.withSpares = append(slices.DeleteFunc(s.withSpares, func(c *Context) bool {
		return c == latest || c.spare == nil || c.state != InUse && c.state != Parked
	}), latest)
	count := 0
	for _, c := range slices.Backward(s.withSpares) {
		if c.use.Lease != latest.use.Lease {
			continue
		}
		if count++; count > maxSpares && !c.spare.blanking {
			c.closeSpare()
		}
	}
}

func (c *Context) closeSpare() {
	page := c.spare
	c.dropSpare()
	page.plain = false
	page.close()
}

func (c *Context) dropSpare() {
	c.spare = nil
	if c.state == Parked {
		c.enter(InUse)
	}
}

// until waits for a condition, which is tested with the lock held.
func (c *Context) until(ctx context.Context, condition func() bool) error {
	browser := c.shelf.config.Conn.Context()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(browser, func() { cancel(context.Cause(browser)) })()
	return c.changed.Until(ctx, c.shelf.config.Lock, condition)
}
