package scope

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/backlog"
	"github.com/browserbroker/browserbroker/broker/downloads"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Options describe one lease to its browser.
type Options struct {
	ID           string
	Borrowed     bool
	Exclusive    bool
	Capabilities lease.Capabilities
	// FreshContexts keeps the contexts that clients close from being recycled.
	FreshContexts bool
	// DownloadFolder, on the worker, is what the default download behaviour means. It may be empty.
	DownloadFolder string
	// Warn tells the worker of a refusal, which its client may swallow. It must not block.
	Warn func(text string)
	// End asks for the lease to be ended. It must not block or call the Scope.
	End func(lease.End)
}

// Scope is the browser as one lease sees it.
type Scope struct {
	browser    *Browser
	options    Options
	hooks      []Hooks // fixed once the lease is granted
	localError atomic.Pointer[func(text, url string) string]
	ctx        context.Context // cancelled by End
	cancel     context.CancelCauseFunc
	final      sync.Once
	retired    sync.Once

	// The browser's lock guards these, where they do not say otherwise.
	ending         *lease.End
	openedFiles    bool // so its default context must not be kept
	home           defaultContext
	pending        pending
	clients        clients
	watching       watching
	downloads      *downloads.Lease
	recycles       bool // fixed
	followsTargets sync.Once
}

// clients are a lease's CDP connections, and their sessions.
type clients struct {
	backlog     *backlog.Account
	commands    atomic.Int64
	connections map[*connection]struct{}
	sessions    int
	discoverers map[*session]struct{}
	attachers   map[*session]struct{}
}

// Open makes an empty scope. Dispose must follow, whatever happens.
func (b *Browser) Open(options Options) (*Scope, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Context().Err() != nil {
		return nil, refuse.NoBrowser.Errorf("the browser was lost: %v", context.Cause(b.Context()))
	}
	s := &Scope{
		browser: b, options: options, recycles: b.shelf.Recycles() && !options.FreshContexts && !options.Borrowed,
		home:     defaultContext{turn: make(chan struct{}, 1)},
		watching: watching{idleLooks: map[lookKey][]*Look{}},
		clients: clients{
			connections: map[*connection]struct{}{}, discoverers: map[*session]struct{}{}, attachers: map[*session]struct{}{},
		},
	}
	// Not derived from the browser's context: its clients should hear the lease's end, not a bare cancellation.
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.clients.backlog = b.config.Backlog.NewAccount(func(cause string) error {
		end := lease.End{Reason: lease.Backlog, Message: cause}
		options.End(end)
		return end
	})
	s.downloads = b.downloads.Open(downloads.Scope{
		Context: s.ctx, Folder: options.DownloadFolder, Borrowed: options.Borrowed, Spawn: s.spawn, FindFrame: s.findFrame,
	})
	b.scopes[s] = struct{}{}
	return s, nil
}

// Browser is the browser that the scope is on.
func (s *Scope) Browser() Shared { return s.browser }

// Context is cancelled when the lease ends, with its lease.End as the cause.
func (s *Scope) Context() context.Context { return s.ctx }

// Usage counts what the lease has now.
func (s *Scope) Usage() lease.Usage {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	return lease.Usage{
		Contexts: len(s.browser.ledger.Contexts(s)), Pages: s.pages(), Connections: len(s.clients.connections),
		Commands: s.Commands(),
	}
}

// Commands counts those that the lease's clients have sent.
func (s *Scope) Commands() int64 { return s.clients.commands.Load() }

// End stops the lease's connections: each delivers what it has queued, and then returns end.
func (s *Scope) End(end lease.End) {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	if s.ending != nil {
		return
	}
	s.ending = &end
	for c := range s.clients.connections {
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
	if t := s.browser.targets[id]; t != nil && t.scope() == s {
		return t
	}
	return nil
}

// documents lists the lease's pages and frames that can answer. It takes the lock.
func (s *Scope) documents() []*target {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	unfit := func(t *target) bool { return !t.HasDocument() || t.crashed || t.closing }
	return slices.DeleteFunc(s.ownTargets(), unfit)
}

func (s *Scope) pages() (count int) {
	for _, t := range s.ownTargets() {
		if t.IsPage() && !t.closing {
			count++
		}
	}
	return count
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
