package pool

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/backlog"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/metrics"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// These tests have real browsers on a host whose memory they make up. The rest is in e2e/pool.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*Pool
	t         *testing.T
	ctx       context.Context
	available atomic.Uint64
}

func start(t *testing.T, change func(*Config)) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	f, log, registry := &fixture{t: t, ctx: ctx}, slog.New(slog.DiscardHandler), prometheus.NewRegistry()
	f.available.Store(8 << 30)
	launcher, err := attach.NewLauncher(attach.LaunchOptions{Path: testbrowser.HeadlessShell(t),
		StateDir: t.TempDir(), Log: log})
	must(t, err)
	counts := metrics.New(registry)
	config := Config{
		Launch: func(attach.Spec) attach.Source { return launcher }, Standing: 1, Most: 2, PerBrowser: 8, Cores: 2,
		IdleTime: time.Hour, Timeout: time.Minute, Log: log,
		Scope: scope.Config{
			Limits: scope.Limits{Contexts: 2, Pages: 2, Pixels: 1 << 24}, Backlog: backlog.NewBudget(1<<20, 1<<20),
			Metrics: counts,
		},
		ReadIdle:   func() time.Duration { return 0 },
		ReadMemory: func() hostinfo.Memory { return hostinfo.Memory{Limit: 10 << 30, Available: f.available.Load()} },
	}
	change(&config)
	f.Pool, err = Start(ctx, config)
	must(t, err)
	t.Cleanup(f.Close)
	return f
}

type held struct {
	*placed
	ended chan lease.End
}

func (f *fixture) open(spec lease.Spec) (held, error) {
	h := held{ended: make(chan lease.End, 16)}
	plan, err := f.Prepare(spec)
	if err != nil {
		return h, err
	}
	s, err := plan.Open(f.ctx, spec.ID, func(end lease.End) { h.ended <- end })
	if err == nil {
		h.placed = s.(*placed)
		f.t.Cleanup(func() { f.release(h) })
	}
	return h, err
}

func (f *fixture) mustOpen(tenant string) held {
	f.t.Helper()
	h, err := f.open(lease.Spec{Tenant: tenant})
	must(f.t, err)
	return h
}

func (f *fixture) release(h held) {
	h.End(lease.End{Reason: lease.Released})
	must(f.t, h.Dispose(context.WithoutCancel(f.ctx)))
}

func (f *fixture) run(h held, script string) {
	f.t.Helper()
	leased, err := h.Connect(f.ctx)
	must(f.t, err)
	client := cdp.NewConn(cdp.Over(leased), new(sync.Mutex), func(envelope.Message) {})
	defer client.Close(io.EOF)
	var page struct{ TargetID string }
	must(f.t, client.Call(f.ctx, "", "Target.createTarget", cdp.Params{"url": "about:blank"}, &page))
	must(f.t, h.scope.Visit(f.ctx, page.TargetID, func(s cdp.Session) error {
		return s.Call(f.ctx, "Runtime.evaluate", cdp.Params{"expression": script}, nil)
	}))
}

func (f *fixture) awaitRoom(want bool) {
	f.t.Helper()
	for ok, changed := f.Room(); ok != want; ok, changed = f.Room() {
		select {
		case <-changed:
		case <-f.ctx.Done():
			f.t.Fatalf("room did not become %v", want)
		}
	}
}

func TestTenantsNeverShareALaunchedBrowser(t *testing.T) {
	f := start(t, func(*Config) {})
	a, b := f.mustOpen("a"), f.mustOpen("b")
	if again := f.mustOpen("a"); a.lease.Browser.shared == b.lease.Browser.shared ||
		again.lease.Browser.shared != a.lease.Browser.shared {
		t.Errorf("a is on %s and %s, and b on %s", a.Placement().BrowserID, again.Placement().BrowserID,
			b.Placement().BrowserID)
	}
	if _, err := f.open(lease.Spec{Tenant: "c"}); !errors.Is(err, refuse.NoBrowser) {
		t.Fatalf("past the limit of browsers: %v", err)
	}
	_, changed := f.Room()
	f.release(b)
	<-changed
	if c := f.mustOpen("c"); c.lease.Browser.shared == a.lease.Browser.shared ||
		c.lease.Browser.shared == b.lease.Browser.shared {
		t.Errorf("c is on the used browser %s", c.Placement().BrowserID)
	}
	<-b.lease.Browser.shared.Context().Done()
}

func TestAnIdleStandingBrowserMakesWayForAnotherTenant(t *testing.T) {
	f := start(t, func(c *Config) { c.Most = 1 })
	a := f.mustOpen("a")
	f.release(a)
	for {
		_, changed := f.Room()
		b, err := f.open(lease.Spec{Tenant: "b"})
		if err == nil && b.lease.Browser.shared != a.lease.Browser.shared {
			return
		}
		if !errors.Is(err, refuse.NoBrowser) {
			t.Fatalf("b got a's browser, or %v", err)
		}
		select {
		case <-changed:
		case <-f.ctx.Done():
			t.Fatal("b never got a browser")
		}
	}
}

func TestShortMemoryQueuesWorkersAndThenEndsTheLargestPage(t *testing.T) {
	f := start(t, func(*Config) {})
	small, large := f.mustOpen(""), f.mustOpen("")
	f.run(small, "0")
	f.run(large, "hoard = new Uint8Array(300 << 20).fill(1); 0")

	f.available.Store(900 << 20) // under a tenth
	f.awaitRoom(false)
	if len(large.ended) > 0 {
		t.Fatalf("a lease ended while memory was only short: %v", <-large.ended)
	}
	f.available.Store(400 << 20)
	select {
	case end := <-large.ended:
		if end.Reason != lease.LimitExceeded || !strings.Contains(end.Message, "ran out of memory") {
			t.Errorf("got %v", end)
		}
	case <-f.ctx.Done():
		t.Fatal("the large page lives on")
	}
	f.available.Store(8 << 30)
	f.awaitRoom(true)
	if f.run(small, "0"); len(small.ended) > 0 {
		t.Errorf("the neighbour ended: %v", <-small.ended)
	}
}

// withoutContexts is a real browser that refuses contexts, as Electron does.
type withoutContexts struct {
	attach.Source
	cdp.Transport
}

func (w withoutContexts) Open(ctx context.Context) (*attach.Browser, error) {
	opened, err := w.Source.Open(ctx)
	if err != nil {
		return nil, err
	}
	return &attach.Browser{Transport: withoutContexts{Transport: opened.Transport}, Backend: attach.BackendCDP}, nil
}

func (w withoutContexts) Write(message []byte) error {
	command, _ := envelope.ParseCommand(message)
	command.Method = strings.Replace(command.Method, "createBrowserContext", "unknown", 1)
	return w.Transport.Write(command.Bytes())
}

func TestABrowserWithoutContextsSaysToBorrow(t *testing.T) {
	f := start(t, func(c *Config) {
		c.Attach = []attach.Source{withoutContexts{Source: c.Launch(attach.Spec{})}}
		c.Launch, c.Standing = nil, 0
	})
	f.awaitRoom(true)
	if _, err := f.Prepare(lease.Spec{}); !errors.Is(err, refuse.Unsupported) ||
		!strings.Contains(err.Error(), "--borrow") {
		t.Errorf("got %v", err)
	}
	if f.Status()[0].Capabilities.Contexts {
		t.Error("the status says that it has contexts")
	}
}

func TestOrdinaryPagesAreEndedIfTheyFillTheHost(t *testing.T) {
	var available atomic.Uint64
	available.Store(600 << 20)
	f := start(t, func(c *Config) {
		c.ReadMemory = func() hostinfo.Memory { return hostinfo.Memory{Limit: 600 << 20, Available: available.Load()} }
	})
	small, larger := f.mustOpen(""), f.mustOpen("")
	f.run(small, "hoard = new Uint8Array(60 << 20).fill(1); 0")
	f.run(larger, "hoard = new Uint8Array(180 << 20).fill(1); 0")
	parked := f.mustOpen("")
	var kept *recycle.Kept
	parked.scope.Use(scope.Hooks{Keep: func(k *recycle.Kept) { kept = k }})
	f.run(parked, "0")
	f.release(parked)
	must(t, kept.Context().Err())
	available.Store(120 << 20)
	select {
	case <-larger.ended:
		available.Store(600 << 20)
	case end := <-small.ended:
		t.Fatalf("the smaller page's lease ended: %v", end)
	case <-f.ctx.Done():
		t.Fatal("no lease ended")
	}
	if kept.Context().Err() == nil {
		t.Error("a context that no lease has was spared")
	}
}

// faulty is a real browser whose commands a test can change.
type faulty struct {
	attach.Source
	cdp.Transport
	change func(*envelope.Command)
}

func (f faulty) Open(ctx context.Context) (*attach.Browser, error) {
	opened, err := f.Source.Open(ctx)
	if err == nil {
		opened.Transport = faulty{Transport: opened.Transport, change: f.change}
	}
	return opened, err
}

func (f faulty) Write(message []byte) error {
	command, _ := envelope.ParseCommand(message)
	f.change(&command)
	return f.Transport.Write(command.Bytes())
}

func TestABrowserThatDoesNotDisposeIsRetired(t *testing.T) {
	f := start(t, func(c *Config) {
		source := faulty{Source: c.Launch(attach.Spec{}), change: func(command *envelope.Command) {
			command.Method = strings.Replace(command.Method, "disposeBrowserContext", "unknown", 1)
		}}
		c.Launch = func(attach.Spec) attach.Source { return source }
	})
	stuck, neighbour := f.mustOpen(""), f.mustOpen("")
	f.run(stuck, "0")
	stuck.End(lease.End{Reason: lease.Released})
	stuck.disposing = time.Now().Add(-patienceWithDisposal)
	if stuck.Dispose(f.ctx) == nil {
		t.Fatal("the disposal was confirmed")
	}
	if stuck.lease.Browser.shared.Context().Err() != nil || len(neighbour.ended) > 0 {
		t.Error("the neighbour lost its browser")
	}
	f.release(neighbour)
	<-stuck.lease.Browser.shared.Context().Done()
	must(t, stuck.Dispose(f.ctx))
	f.awaitRoom(true)
	if next := f.mustOpen(""); next.lease.Browser.shared == stuck.lease.Browser.shared {
		t.Error("a new lease went to that browser")
	}
}

func TestAPanicCostsOneLeaseOrOneBrowser(t *testing.T) {
	rules := map[string]scope.Rule{
		"Browser.getVersion": func(c *scope.Command) error {
			c.Aside(func(context.Context) error { panic("aside") })
			return nil
		},
		"SystemInfo.getInfo": func(c *scope.Command) error {
			c.OnDone(func() { panic("on the reader") })
			return nil
		},
	}
	f := start(t, func(c *Config) {
		join := func(_ context.Context, l *Lease) error {
			l.Scope.Use(scope.Hooks{Observe: rules, Disposed: func() { panic("disposed") }})
			return nil
		}
		c.Features = []Feature{{Join: join}}
	})
	first, second, elsewhere := f.mustOpen("a"), f.mustOpen("a"), f.mustOpen("b")
	endAfter := func(h held, method string) lease.Reason {
		conn, err := h.Connect(f.ctx)
		must(t, err)
		defer conn.Close()
		must(t, conn.Send(f.ctx, envelope.Command{ID: 1, Method: method}.Bytes()))
		return (<-h.ended).Reason
	}
	if reason := endAfter(first, "Browser.getVersion"); reason != lease.InternalError {
		t.Errorf("after a panic in a step, the lease ended with %s", reason)
	}
	f.run(second, "0")
	if reason := endAfter(second, "SystemInfo.getInfo"); reason != lease.BrowserLost {
		t.Errorf("after a panic on the reader, the lease ended with %s", reason)
	}
	f.run(elsewhere, "0")
}
