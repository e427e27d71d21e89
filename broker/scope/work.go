package scope

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// pending is what a lease has in flight.
type pending struct {
	work     int // tasks and commands that may make something or use it
	contexts int // being made, apart from the default one
	pages    int
	changed  wait.Change // when a target or a piece of work has gone
}

// beginWork makes Dispose wait for something in flight. It fails once the lease has ended.
func (s *Scope) beginWork() error {
	if s.ending != nil {
		return *s.ending
	}
	s.pending.work++
	return nil
}

func (s *Scope) endWork() {
	s.pending.work--
	s.pending.changed.Notify()
}

// spawn runs a task that Dispose waits for, unless the lease has ended.
func (s *Scope) spawn(task func()) bool {
	if s.beginWork() != nil {
		return false
	}
	go func() {
		s.Contain(task)
		s.withLock(s.endWork)
	}()
	return true
}

// Contain runs work for the lease on a goroutine of the caller's. A panic in it ends the lease, and nothing else.
func (s *Scope) Contain(work func()) {
	if err := contain.Do(work); err != nil {
		s.options.End(lease.End{Reason: lease.InternalError, Message: err.Error()})
	}
}

// until waits for a condition on the scope's work or targets. It is tested with the lock held.
func (s *Scope) until(ctx context.Context, condition func() bool) error {
	return s.pending.changed.Until(ctx, &s.browser.mu, condition)
}
