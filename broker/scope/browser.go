// Package scope is the virtual browser: it shows each lease its own contexts and targets of a shared browser, as if
// nothing else were there. policy.go has the table of what a lease may ask, and hooks.go what other packages may add.
//
// One mutex for each browser guards all state here. Replies and events are handled with it held, in the browser's
// order, and nothing blocks meanwhile. Unexported methods expect it to be held, unless they take a context.
package scope

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/backlog"
	"github.com/browserbroker/browserbroker/broker/bodies"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/downloads"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
)

// Config is what all leases of one browser share.
type Config struct {
	Limits  Limits
	Backlog *backlog.Budget
	Journal *ownership.Journal // needed for borrowed leases
	Source  string             // names the browser in the Journal
	// Launched says that the broker started the browser.
	Launched bool
	Canaries *recycle.Canaries // needed for a launched browser
	Metrics  *metrics.Metrics
	Log      *slog.Logger
}

// Limits bound each lease.
type Limits struct {
	Contexts int // with the default one
	Pages    int
	Pixels   int64 // of a screenshot, a viewport or a window
	// Descriptors is the limit on the open files of the browser's processes, or 0 if it is not known.
	Descriptors int
}

// Browser shares one browser between scopes.
type Browser struct {
	config   Config
	conn     *cdp.Conn
	root     cdp.Session
	version  devtools.Version
	network  Network       // nil leaves the browser's own; fixed before the first context
	disposal chan struct{} // paces disposals
	workers  sync.WaitGroup

	mu       sync.Mutex
	ledger   *ownership.Ledger[*Scope]
	sessions *ownership.Sessions[listener]
	scopes   map[*Scope]struct{}
	contexts map[string]*browserContext
	served   int // contexts that leases have had
	targets  map[string]*target
	observed uint64 // targets so far

	shelf      *recycle.Shelf // fixed once the browser has been greeted
	warmWanted chan struct{}
	spareRoots []*spareRoot
	downloads  *downloads.Router
	bodies     bodies.Stores
	blame      blame

	main, forWatchers, forWorkers pauser
	workerSessions                map[string]workerSession

	awaited   int                  // createTarget commands in flight for the default context, or for a HiddenPage
	unclaimed map[*target]struct{} // paused while they may be the result of one
}

// listener is whoever has an upstream session.
type listener interface {
	event(envelope.Message)
	detached()
}

// Attach takes over a transport, which is closed if it fails.
func Attach(ctx context.Context, transport cdp.Transport, config Config) (*Browser, error) {
	b := &Browser{
		config: config, disposal: make(chan struct{}, disposalsAtOnce), ledger: ownership.NewLedger[*Scope](),
		targets: map[string]*target{}, contexts: map[string]*browserContext{}, scopes: map[*Scope]struct{}{},
		warmWanted: make(chan struct{}, 1), unclaimed: map[*target]struct{}{},
		workerSessions: map[string]workerSession{},
	}
	b.sessions = ownership.NewSessions[listener](rootListener{b})
	b.mu.Lock()
	b.conn = cdp.NewConn(transport, &b.mu, b.route)
	b.root = cdp.Session{Conn: b.conn}
	b.downloads = downloads.NewRouter(b.root, &b.mu, func(task func()) { b.start(task) })
	b.mu.Unlock()
	if err := b.greet(ctx); err != nil {
		b.Close(err)
		return nil, err
	}
	b.workers.Go(b.endScopesOnLoss)
	return b, nil
}

func (b *Browser) greet(ctx context.Context) error {
	if err := b.root.Call(ctx, "Browser.getVersion", nil, &b.version); err != nil {
		return fmt.Errorf("asking for the browser's version: %w", err)
	}
	b.shelf = recycle.NewShelf(recycle.Config{
		Host: shelfHost{b}, Conn: b.conn, Lock: &b.mu, Version: b.version, Launched: b.config.Launched,
		Canaries: b.config.Canaries, Closed: b.config.Metrics.ContextsClosed, Log: b.config.Log,
	})
	forBodies := &ownSession{onEvent: b.bodies.Hear}
	if err := cmp.Or(b.openPausers(ctx), b.attachOwn(ctx, "", forBodies)); err != nil {
		return fmt.Errorf("opening a browser session: %w", err)
	}
	b.bodies.Parent = forBodies.Session
	everything := cdp.Params{"discover": true, "filter": []cdp.Params{{}}}
	if err := b.root.Call(ctx, "Target.setDiscoverTargets", everything, nil); err != nil {
		return fmt.Errorf("listing the browser's targets: %w", err)
	}
	return nil
}

// start runs a task that Close waits for, unless the browser has gone. A panic in it costs the browser.
func (b *Browser) start(task func()) bool {
	if b.Context().Err() != nil {
		return false
	}
	b.workers.Go(func() {
		if err := contain.Do(task); err != nil {
			b.conn.Fail(err)
		}
	})
	return true
}

func (b *Browser) endScopesOnLoss() {
	<-b.conn.Context().Done()
	b.mu.Lock()
	defer b.mu.Unlock()
	end := lease.End{Reason: lease.BrowserLost, Message: "the browser was lost: " + context.Cause(b.Context()).Error()}
	for s := range b.scopes {
		s.options.End(end)
	}
}

// Version is what the browser said of itself.
func (b *Browser) Version() devtools.Version { return b.version }

// Silence is how long the browser has said nothing.
func (b *Browser) Silence() time.Duration { return b.conn.Silence() }

// Root is the broker's own session on the browser, which no policy restricts.
func (b *Browser) Root() cdp.Session { return b.root }

// Context is cancelled, with the cause, when the browser is lost or closed.
func (b *Browser) Context() context.Context { return b.conn.Context() }

// Close drops the connection. Leases that are left end with the cause.
func (b *Browser) Close(cause error) {
	b.conn.Close(cause)
	b.mu.Lock()
	for id := range b.contexts {
		if b.ledger.ContextOwner(id) == nil {
			b.forgetContext(id)
		}
	}
	b.mu.Unlock()
	b.workers.Wait()
}

// Served counts the contexts that leases have had so far.
func (b *Browser) Served() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.served
}

// ForeignPages counts the pages that are not the broker's.
func (b *Browser) ForeignPages() (count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.targets {
		if !t.isBrokers() && t.Type == "page" {
			count++
		}
	}
	return count
}

// attachment is the parameters of Target.attachedToTarget and detachedFromTarget, and the result of attaching.
type attachment struct {
	SessionID string          `json:"sessionId"`
	Info      json.RawMessage `json:"targetInfo"`
	Waiting   bool            `json:"waitingForDebugger"`
}

func (b *Browser) route(m envelope.Message) {
	if holder, ok := b.sessions.Holder(m.SessionID); ok {
		holder.event(m)
	}
	b.followSharedWorkers(m)
	if m.Method == "Target.detachedFromTarget" {
		b.dropSession(envelope.Read[attachment](m.Params).SessionID)
	}
}

// dropSession forgets a session that has ended, with those below it.
func (b *Browser) dropSession(id string) {
	b.sessions.Remove(id, func(id string, holder listener) {
		holder.detached()
		b.conn.Abandon(id)
	})
	if id != "" {
		b.conn.Abandon(id) // nobody listens to the session of a pause
	}
}

// detach ends a session that was attached through parent.
func (b *Browser) detach(id, parent string) {
	b.conn.Post(parent, "Target.detachFromTarget", cdp.Params{"sessionId": id}, nil)
}

// dismiss lets go of a target that was attached to unasked, and then calls done, which may be nil. It waits for the
// reply to the resume: a shared worker hears nothing until it is up, and stays paused if the session has gone by then.
func (b *Browser) dismiss(a attachment, parent string, done func()) {
	leave := func(envelope.Message) {
		b.detach(a.SessionID, parent)
		if done != nil {
			done()
		}
	}
	if a.Waiting {
		b.conn.Post(a.SessionID, resumeMethod, nil, leave)
	} else {
		leave(envelope.Message{})
	}
}

const resumeMethod = "Runtime.runIfWaitingForDebugger"

// rootListener hears the broker's root session, which alone discovers targets and downloads. If each client's
// session did, every lease would pay for the targets of all the others.
type rootListener struct{ *Browser }

func (r rootListener) detached() {}

func (r rootListener) event(m envelope.Message) {
	switch m.Method {
	case "Target.targetCreated":
		r.observe(envelope.Read[attachment](m.Params).Info)
	case "Target.targetInfoChanged":
		r.targetChanged(envelope.Read[attachment](m.Params).Info)
	case "Target.targetCrashed":
		r.targetCrashed(m)
	case "Target.targetDestroyed":
		r.targetDestroyed(envelope.Read[ownership.Info](m.Params).ID)
	case "Browser.downloadWillBegin", "Browser.downloadProgress":
		r.downloads.Hear(m, nil, r.originOf)
	}
}
