package scope

import (
	"context"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Access is all that a feature may do with a lease. The other methods of Scope are the pool's.
type Access interface {
	// These are for the time before the grant.
	Use(Hooks)
	Adopt(*recycle.Kept) (adopted bool, err error)
	TakeOver(targetID string) error

	Context() context.Context
	Contain(work func())
	Browser() Shared
	Pages() []Page
	Renderers(ctx context.Context) (pids []int, silent int)
	KeepDialogs() (release func())
	Connect(context.Context) (devtools.Conn, error)

	// These give sessions that no client sees.
	Watch(ctx context.Context, watcher func(*Watch)) error
	Watches() []*Watch
	Look(ctx context.Context, pageID, purpose string, onEvent cdp.Handler) (*Look, error)
	Visit(ctx context.Context, targetID string, f func(cdp.Session) error) error
	OpenHidden(ctx context.Context, contextID string, onEvent Listener) (*HiddenPage, error)
}

// Shared is all that a feature may do with the browser that leases share. The other methods of Browser are the pool's.
type Shared interface {
	Context() context.Context
	Version() devtools.Version
	Silence() time.Duration
	Root() cdp.Session
	Listen(ctx context.Context, onEvent Listener) (cdp.Session, error)
	UseNetwork(Network)
}

// Listener hears the events of a session. It runs like a cdp.Handler.
type Listener func(cdp.Session, envelope.Message)
