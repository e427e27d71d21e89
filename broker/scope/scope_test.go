package scope

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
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
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// These tests look inside a Browser, and inject faults under it. What clients see is tested in e2e/scope.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// faulty lets a test see or replace the next command with a method.
type faulty struct {
	cdp.Transport
	next sync.Map // of func(*envelope.Command)
}

func (f *faulty) Write(message []byte) error {
	command, _ := envelope.ParseCommand(message)
	if change, ok := f.next.LoadAndDelete(command.Method); ok {
		change.(func(*envelope.Command))(&command)
	}
	return f.Transport.Write(command.Bytes())
}

func launch(t *testing.T) (*Browser, *faulty) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	launcher, err := attach.NewLauncher(attach.LaunchOptions{Path: testbrowser.HeadlessShell(t),
		StateDir: t.TempDir(), Log: log})
	must(t, err)
	opened, err := launcher.Open(patient(t))
	must(t, err)
	transport := &faulty{Transport: opened.Transport}
	b, err := Attach(patient(t), transport, Config{
		Limits: Limits{Contexts: 4, Pages: 8, Pixels: 1 << 24}, Backlog: backlog.NewBudget(1<<24, 1<<24),
		Metrics: metrics.New(prometheus.NewRegistry()), Log: log,
	})
	must(t, err)
	t.Cleanup(func() { b.Close(errors.New("the test is over")) })
	return b, transport
}

func open(t *testing.T, b *Browser) *Scope {
	t.Helper()
	s, err := b.Open(Options{ID: t.Name(), Capabilities: lease.Capabilities{Contexts: true}, End: func(lease.End) {}})
	must(t, err)
	return s
}

func finish(t *testing.T, s *Scope) {
	t.Helper()
	s.End(lease.End{Reason: lease.Released})
	must(t, s.Dispose(patient(t)))
}

type testClient struct {
	t      *testing.T
	conn   devtools.Conn
	lastID int32
	events []string
}

func connect(t *testing.T, s *Scope) *testClient {
	t.Helper()
	conn, err := s.Connect(patient(t))
	must(t, err)
	return &testClient{t: t, conn: conn}
}

func (c *testClient) post(session, method, params string) {
	c.lastID++
	command := envelope.Command{ID: c.lastID, Method: method, SessionID: session, Params: json.RawMessage(params)}
	must(c.t, c.conn.Send(patient(c.t), command.Bytes()))
}

func (c *testClient) call(session, method, params string, args ...any) *envelope.Object {
	c.t.Helper()
	c.post(session, method, fmt.Sprintf(params, args...))
	for {
		data, err := c.conn.Recv(patient(c.t))
		must(c.t, err)
		if m, _ := envelope.ParseMessage(data); m.Method != "" {
			c.events = append(c.events, string(data))
		} else if m.ID == c.lastID {
			must(c.t, m.Decode(nil))
			return envelope.ParseObject(m.Result)
		}
	}
}

func (c *testClient) evaluate(targetID, script string) string {
	c.t.Helper()
	session := c.call("", "Target.attachToTarget", `{"targetId":%q,"flatten":true}`, targetID).String("sessionId")
	return string(c.call(session, "Runtime.evaluate", `{"expression":%q}`, script).Object("result").Raw("value"))
}

func assertEmpty(t *testing.T, b *Browser) {
	t.Helper()
	var listed struct{ BrowserContextIDs []string }
	must(t, b.root.Call(patient(t), "Target.getBrowserContexts", nil, &listed))
	must(t, b.root.Call(patient(t), "Browser.getVersion", nil, nil)) // by now, a root that was not spare has ended
	b.mu.Lock()
	defer b.mu.Unlock()
	for what, count := range map[string]int{
		"contexts in the browser": len(listed.BrowserContextIDs), "contexts": len(b.contexts), "scopes": len(b.scopes),
		"sessions of leases": b.sessions.Len() - 4 - len(b.spareRoots),
		"wishes to pause":    b.main.wanted + b.forWatchers.wanted,
	} {
		if count != 0 {
			t.Errorf("%d %s are left", count, what)
		}
	}
}

const autoAttachOn = `{"autoAttach":true,"waitForDebuggerOnStart":true,"flatten":true}`

func TestDisposalIsConfirmedAndLeavesNothing(t *testing.T) {
	b, transport := launch(t)
	s := open(t, b)
	must(t, s.Watch(patient(t), func(*Watch) {}))
	c := connect(t, s)
	c.call("", "Target.setAutoAttach", autoAttachOn)
	c.call("", "Target.createTarget", `{"url":"about:blank"}`)

	// A context that arrives after the end.
	transport.next.Store("Target.createBrowserContext",
		func(*envelope.Command) { s.End(lease.End{Reason: lease.Revoked}) })
	c.post("", "Target.createBrowserContext", `{}`)
	<-s.Context().Done()

	transport.next.Store("Target.disposeBrowserContext", func(c *envelope.Command) { c.Method = "Target.broken" })
	if err := s.Dispose(patient(t)); err == nil {
		t.Error("a disposal that the browser refused was confirmed")
	}
	must(t, s.Dispose(patient(t)))
	assertEmpty(t, b)
}

func TestOnlyACleanRootServesAnotherLease(t *testing.T) {
	b, transport := launch(t)
	rootAfter := func(use func(*testClient)) (same bool) {
		first := open(t, b)
		c := connect(t, first)
		page := c.call("", "Target.createTarget", `{"url":"about:blank"}`).String("targetId")
		c.call(c.call("", "Target.attachToTarget", `{"targetId":%q,"flatten":true}`, page).String("sessionId"),
			"Runtime.enable", `{}`)
		use(c)
		must(t, c.conn.Close())
		must(t, b.root.Call(patient(t), "Browser.getVersion", nil, nil))

		second := open(t, b)
		next := connect(t, second)
		connect(t, first).evaluate(page, "console.log('for the first lease')")
		if next.call("", "Browser.getVersion", `{}`); len(next.events) > 0 {
			t.Errorf("the next lease heard %s", next.events)
		}
		defer func() {
			finish(t, first)
			finish(t, second)
			assertEmpty(t, b)
			b.mu.Lock()
			defer b.mu.Unlock()
			for len(b.spareRoots) > 0 {
				b.dropSession(b.spareRoots[0].id)
			}
		}()
		return c.conn.(*connection).root.id == next.conn.(*connection).root.id
	}
	if !rootAfter(func(*testClient) {}) {
		t.Error("a clean root was not used again")
	}
	if rootAfter(func(c *testClient) { c.call("", "Browser.grantPermissions", `{"permissions":["geolocation"]}`) }) {
		t.Error("a root that has granted a permission was used again")
	}
	if rootAfter(func(c *testClient) {
		transport.next.Store("Target.getTargets", func(c *envelope.Command) { c.ID = 1 << 30 })
		c.post("", "Target.getTargets", `{}`)
	}) {
		t.Error("a root with an unanswered command was used again")
	}
}

func TestAContextThatTheOwnerDisposedCountsAsGone(t *testing.T) {
	b, _ := launch(t)
	s := open(t, b)
	id, err := s.defaultContextID()
	must(t, err)
	must(t, b.root.Call(patient(t), "Target.disposeBrowserContext", cdp.Params{"browserContextId": id}, nil))
	finish(t, s)
	assertEmpty(t, b)
}

func TestAWarmPageIsHiddenUntilItIsAskedFor(t *testing.T) {
	b, _ := launch(t)
	for _, url := range []string{blankURL, "data:text/html,other"} {
		must(t, b.AddWarm(patient(t)))
		var warm string
		b.mu.Lock()
		for id, page := range b.targets {
			if page.shelved() != nil && page.IsPage() {
				warm = id
			}
		}
		b.mu.Unlock()

		s := open(t, b)
		c := connect(t, s)
		c.call("", "Target.setDiscoverTargets", `{"discover":true,"filter":[{}]}`)
		c.call("", "Target.setAutoAttach", autoAttachOn)
		id := c.call("", "Target.createBrowserContext", `{}`).String("browserContextId")
		listed := c.call("", "Target.getTargets", `{}`).Objects("targetInfos")
		if heard := strings.Join(c.events, ""); b.Warm() != 0 || len(listed) > 0 || strings.Contains(heard, warm) {
			t.Errorf("with %d spares left, the client sees %d targets and has heard %s", b.Warm(), len(listed), heard)
		}

		page := c.call("", "Target.createTarget", `{"url":%q,"browserContextId":%q}`, url, id).String("targetId")
		if (page == warm) != (url == blankURL) {
			t.Errorf("for %s, the page is %s and the warm one %s", url, page, warm)
		}
		if last := c.events[len(c.events)-1]; !strings.Contains(last, "attachedToTarget") || !strings.Contains(last, page) {
			t.Errorf("before the reply came %s", last)
		}
		if next := c.call("", "Target.createTarget", `{"url":"","browserContextId":%q}`,
			id).String("targetId"); next == warm {
			t.Error("the second page is the warm one")
		}
		finish(t, s)
	}
	assertEmpty(t, b)
}

func TestAParkedContextKeepsItsPagesAndNotItsSessions(t *testing.T) {
	b, _ := launch(t)
	first := open(t, b)
	var parked *recycle.Kept
	first.Use(Hooks{Keep: func(p *recycle.Kept) { parked = p }})
	c := connect(t, first)
	page := c.call("", "Target.createTarget", `{"url":"about:blank"}`).String("targetId")
	c.evaluate(page, "kept = 42")
	finish(t, first)

	second := open(t, b)
	if adopted, err := second.Adopt(parked); !adopted || err != nil {
		t.Fatalf("adopted: %t, %v", adopted, err)
	}
	c = connect(t, second)
	if listed := c.call("", "Target.getTargets", `{}`).Objects("targetInfos"); len(listed) != 1 ||
		listed[0].Bool("attached") {
		t.Errorf("the next lease sees %s", envelope.Marshal(listed))
	}
	if got := c.evaluate(page, "kept"); got != "42" {
		t.Errorf("got %s", got)
	}
	finish(t, second)
	assertEmpty(t, b)
}

func TestHooksSeePagesBeforeTheyClose(t *testing.T) {
	b, _ := launch(t)
	s := open(t, b)
	var seen []string
	s.Use(Hooks{BeforeClose: func(ctx context.Context, closing Closing) error {
		for _, id := range closing.Pages {
			var reply struct{ Result struct{ Value string } }
			err := b.visit(ctx, id, func(page cdp.Session) error {
				return page.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": "name"}, &reply)
			})
			s.withLock(func() { seen = append(seen, fmt.Sprint(reply.Result.Value, " ", closing.Final, " ", err)) })
		}
		return nil
	}})
	c := connect(t, s)
	page := func(name, context string) string {
		id := c.call("", "Target.createTarget", `{"url":"about:blank","browserContextId":%q}`, context).String("targetId")
		c.evaluate(id, "name = '"+name+"'")
		return id
	}
	extra := c.call("", "Target.createBrowserContext", `{}`).String("browserContextId")
	page("with its context", extra)
	page("with the lease", "")
	closed := page("alone", "")
	c.call("", "Target.closeTarget", `{"targetId":%q}`, closed)
	must(t, s.until(patient(t), func() bool { return s.ownTarget(closed) == nil }))
	c.call("", "Target.disposeBrowserContext", `{"browserContextId":%q}`, extra)
	finish(t, s)
	if got, want := strings.Join(seen, "; "),
		"alone false <nil>; with its context false <nil>; with the lease true <nil>"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAPopupStartsThatIsCaughtWhileThePauserTurnsOff(t *testing.T) {
	b, transport := launch(t)
	site := make(chan struct{}, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/when" {
			<-site
		}
	}))
	defer server.Close()
	defer close(site)

	// A page of nobody's, so that no session stays on it.
	var page struct{ TargetID string }
	must(t, b.root.Call(patient(t), "Target.createTarget", cdp.Params{"url": blankURL}, &page))
	s := open(t, b)
	c := connect(t, s)
	c.call("", "Target.setAutoAttach", autoAttachOn)
	until := func(condition func() bool) {
		for ctx, met := patient(t), false; !met && ctx.Err() == nil; time.Sleep(time.Millisecond) {
			s.withLock(func() { met = condition() })
		}
	}
	must(t, b.root.Call(patient(t), "Browser.getVersion", nil, nil))
	until(func() bool { return b.main.wanted == 1 })

	must(t, b.visit(patient(t), page.TargetID, func(opener cdp.Session) error {
		script := fmt.Sprintf(`fetch("%s/when", {mode: "no-cors"}).then(() => open("%[1]s/popup").closed)`, server.URL)
		opened := make(chan error, 1)
		opener.Post("Runtime.evaluate", cdp.Params{"expression": script, "awaitPromise": true, "userGesture": true},
			func(reply envelope.Message) { opened <- reply.Decode(nil) })
		transport.next.Store("Target.setAutoAttach", func(*envelope.Command) {
			site <- struct{}{}
			until(func() bool {
				return slices.ContainsFunc(slices.Collect(maps.Values(b.targets)), func(t *target) bool { return t.Opener != "" })
			})
		})
		c.post("", "Target.setAutoAttach", `{"autoAttach":false,"waitForDebuggerOnStart":false}`)
		return b.conn.Await(patient(t), opened)
	}))
	finish(t, s)
}
