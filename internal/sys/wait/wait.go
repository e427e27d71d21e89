// Package wait has the uses of a channel that would otherwise each take a select.
package wait

import (
	"context"
	"sync"
	"time"
)

// For sleeps, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool { return On(ctx, time.After(d)) }

// On receives from c, and reports false if ctx ended first.
func On[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// Receive returns the zero value if ctx ends first.
func Receive[T any](ctx context.Context, c <-chan T) (value T) {
	select {
	case value = <-c:
	case <-ctx.Done():
	}
	return value
}

// AtMost waits for done, and reports false if the limit came first.
func AtMost(limit time.Duration, done <-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return On(ctx, done)
}

// Send reports false if ctx ended before c took the value.
func Send[T any](ctx context.Context, c chan<- T, value T) bool {
	select {
	case c <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

// Offer sends the value only if c takes it at once.
func Offer[T any](c chan<- T, value T) {
	select {
	case c <- value:
	default:
	}
}

// IsOver reports whether c, on which nothing is ever sent, has been closed.
func IsOver(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Change wakes all who wait for some state to change. The lock of that state guards it. The zero value is usable.
type Change struct{ next chan struct{} }

// Next is closed at the next Notify.
func (c *Change) Next() <-chan struct{} {
	if c.next == nil {
		c.next = make(chan struct{})
	}
	return c.next
}

// Notify follows a change.
func (c *Change) Notify() {
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}

// Until waits for a condition, which it tests with the lock held. It fails if ctx ends first.
func (c *Change) Until(ctx context.Context, lock sync.Locker, condition func() bool) error {
	test := func() (bool, <-chan struct{}) {
		lock.Lock()
		defer lock.Unlock()
		return condition(), c.Next()
	}
	for met, changed := test(); !met; met, changed = test() {
		if !On(ctx, changed) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// Background runs tasks until stop is called, which waits for them.
func Background(tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
