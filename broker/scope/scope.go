package scope

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/backlog"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Options describe one lease to its browser.
type Options struct {
	ID           string
	Borrowed     bool
	Exclusive    bool
	Capabilities lease.Capabilities
	// DownloadFolder, on the worker, is what the default download behaviour means. It may be empty.
	DownloadFolder string
	// End asks for the lease to be ended. It must not block or call the Scope.
	End func(lease.End)
}

// Scope is the browser as one lease sees it.
type Scope struct {
	browser  *Browser
	options  Options
	account  *backlog.Account
	ctx      context.Context // cancelled by End
	cancel   context.CancelCauseFunc
	making   chan struct{} // holds a value while the default context is made or set up
	commands atomic.Int64
	watches  sync.Map // a set of *Watch
	final    sync.Once
	retired  sync.Once

	// Fixed once the lease is granted.
	hooks      []Hooks
	downloader Downloads

	// Guarded by browser.mu.
	ending         *lease.End
	changed        chan struct{} // closed when a target or a piece of work has gone
	work           int           // tasks and commands in flight that may make something or use it
	defaultContext string        // made when it is first needed; a borrowed lease has none
	defaultSetUp   func(ctx context.Context, contextID string) error
	newContexts    int // being made, apart from the default one
	newPages       int
	connections    map[*connection]struct{}
	sessions       int
	discoverers    map[*session]struct{}
	attachers      map[*session]struct{}
	downloaders    map[*session]struct{}
	watchers       []func(*Watch)
	idleLooks      map[lookKey][]*Look
	ownDownloads   map[string]*download

	borrowedDownloads DownloadSetting // for its tabs in the owner's context
}

// Open makes an empty scope. Dispose must follow, whatever happens.
func (b *Browser) Open(options Options) (*Scope, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Context().Err() != nil {
		return nil, refuse.NoBrowser.Errorf("the browser was lost: %v", context.Cause(b.Context()))
	}
	s := b.newScope(options)
	b.scopes[s] = struct{}{}
	return s, nil
}

func (b *Browser) newScope(options Options) *Scope {
	s := &Scope{
		browser: b, options: options, making: make(chan struct{}, 1),
		connections: map[*connection]struct{}{}, discoverers: map[*session]struct{}{},
		attachers: map[*session]struct{}{}, downloaders: map[*session]struct{}{},
		ownDownloads: map[string]*download{}, idleLooks: map[lookKey][]*Look{},
	}
	// Not derived from the browser's context: its clients should hear the lease's end, not a bare cancellation.
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.account = b.config.Backlog.NewAccount(func(cause string) error {
		end := lease.End{Reason: lease.Backlog, Message: cause}
		options.End(end)
		return end
	})
	return s
}

// Browser is the browser that the scope is on.
func (s *Scope) Browser() *Browser { return s.browser }

// Options returns what the scope was opened with.
func (s *Scope) Options() Options { return s.options }

// Context is cancelled when the lease ends, with its lease.End as the cause.
func (s *Scope) Context() context.Context { return s.ctx }

// Ending is how the lease ended, if it has.
func (s *Scope) Ending() (end lease.End, ended bool) {
	ended = errors.As(context.Cause(s.ctx), &end)
	return end, ended
}

// Usage counts what the lease has now.
func (s *Scope) Usage() lease.Usage {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	return lease.Usage{Contexts: len(s.browser.ledger.Contexts(s)), Pages: s.pages(), Connections: len(s.connections)}
}

// Commands counts those that the lease's clients have sent.
func (s *Scope) Commands() int64 { return s.commands.Load() }

// End stops the lease's connections: each delivers what it has queued, and then returns end.
func (s *Scope) End(end lease.End) {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	if s.ending != nil {
		return
	}
	s.ending = &end
	for c := range s.connections {
		c.outbox.Close(end)
	}
	s.cancel(end)
}

func (s *Scope) ownTargets() []*target {
	ids := s.browser.ledger.Targets(s)
	targets := make([]*target, len(ids))
	for i, id := range ids {
		targets[i] = s.browser.targets[id]
	}
	return targets
}

// ownTarget is nil for a foreign target, as for one that does not exist.
func (s *Scope) ownTarget(id string) *target {
	if t := s.browser.targets[id]; t != nil && t.scope == s {
		return t
	}
	return nil
}

func (s *Scope) pages() (count int) {
	for _, t := range s.ownTargets() {
		if t.IsPage() && !t.closing {
			count++
		}
	}
	return count
}

// beginWork makes Dispose wait for something in flight. It fails once the lease has ended.
func (s *Scope) beginWork() error {
	if s.ending != nil {
		return *s.ending
	}
	s.work++
	return nil
}

func (s *Scope) endWork() {
	s.work--
	s.notify()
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

func (s *Scope) notify() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// until waits for a condition on the scope's work or targets. It is tested with the lock held.
func (s *Scope) until(ctx context.Context, condition func() bool) error {
	for {
		var met bool
		var changed <-chan struct{}
		s.withLock(func() {
			if s.changed == nil {
				s.changed = make(chan struct{})
			}
			met, changed = condition(), s.changed
		})
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// locked runs a function with the browser's lock held.
func (s *Scope) locked(f func() error) error {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	return f()
}

// withLock is locked for a function that cannot fail.
func (s *Scope) withLock(f func()) {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	f()
}
