// Package sessionstest fakes the browser's side of sessions, for tests of time and of injected faults.
package sessionstest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Version is the fake browser's.
var Version = devtools.Version{Product: "Fake/1.0", ProtocolVersion: "1.3"}

// Browsers is one fake browser. The zero value is connected and has room. Set the hooks before use.
type Browsers struct {
	// Each hook runs first in its method, and may block or fail it.
	OnCheck   func(lease.Spec) error
	OnBlocked func(lease.Spec) error
	OnOpen    func(context.Context, lease.Spec) error
	OnDispose func(context.Context, *Scope) error
	// OnJoin runs last in Open. With its error, Open leaves a scope.
	OnJoin func() error
	// OnConn is told of each Connect, Send, Recv and Close, by that name. Recv tells it when it has a message.
	OnConn func(method string)

	mu      sync.Mutex
	down    bool
	changed wait.Change
	scopes  map[string]*Scope
}

// SetConnected connects or loses the browser. Losing it ends its leases.
func (b *Browsers) SetConnected(connected bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down = !connected
	b.changed.Notify()
	for _, scope := range b.scopes {
		if !connected {
			scope.Fail(lease.End{Reason: lease.BrowserLost, Message: "the browser crashed"})
		}
	}
}

// Scopes returns those that are open and not disposed of.
func (b *Browsers) Scopes() []*Scope {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.scopes))
}

// Scope returns a lease's, or nil once it is disposed of.
func (b *Browsers) Scope(id string) *Scope {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.scopes[id]
}

// Prepare implements sessions.Browsers.
func (b *Browsers) Prepare(spec lease.Spec) (sessions.Plan, error) {
	if b.OnCheck != nil {
		return plan{b, spec}, b.OnCheck(spec)
	}
	return plan{b, spec}, nil
}

type plan struct {
	browsers *Browsers
	spec     lease.Spec
}

func (p plan) Blocked() error {
	if p.browsers.OnBlocked != nil {
		return p.browsers.OnBlocked(p.spec)
	}
	return nil
}

// Room implements sessions.Browsers.
func (b *Browsers) Room() (bool, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.down, b.changed.Next()
}

func (p plan) Open(ctx context.Context, id string, end func(lease.End)) (sessions.Scope, error) {
	b, spec := p.browsers, p.spec
	spec.ID = id
	if b.OnOpen != nil {
		if err := b.OnOpen(ctx, spec); err != nil {
			return nil, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.down {
		return nil, refuse.NoBrowser
	}
	if b.scopes == nil {
		b.scopes = map[string]*Scope{}
	}
	scope := &Scope{Spec: spec, Fail: end, browsers: b}
	scope.ctx, scope.cancel = context.WithCancel(context.Background())
	b.scopes[spec.ID] = scope
	if b.OnJoin != nil {
		return b.scopes[spec.ID], b.OnJoin()
	}
	return b.scopes[spec.ID], nil
}

// Ready reports whether the browser is connected.
func (b *Browsers) Ready() bool {
	ready, _ := b.Room()
	return ready
}

// Status describes the browser.
func (b *Browsers) Status() []lease.BrowserStatus {
	return []lease.BrowserStatus{{ID: "fake", Connected: b.Ready(), Version: Version, Leases: len(b.Scopes())}}
}
