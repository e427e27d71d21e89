package recycle

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell is a Host on a real browser. Its last session hears all events.
type shell struct {
	Host
	shelf   *Shelf
	onEvent cdp.Handler
}

func launch(t *testing.T) *shell {
	launcher, err := attach.NewLauncher(attach.LaunchOptions{Path: testbrowser.HeadlessShell(t), StateDir: t.TempDir()})
	must(t, err)
	browser, err := launcher.Open(t.Context())
	must(t, err)
	s, lock := &shell{}, &sync.Mutex{}
	conn := cdp.NewConn(browser.Transport, lock, func(m envelope.Message) {
		if s.onEvent != nil && m.SessionID != "" {
			s.onEvent(m)
		}
	})
	t.Cleanup(func() { conn.Close(io.EOF) })
	s.shelf = &Shelf{config: Config{Host: s, Conn: conn, Lock: lock}}
	return s
}

func (s *shell) OpenBlank(ctx context.Context) (*Context, error) {
	var made struct{ BrowserContextID, TargetID string }
	root := cdp.Session{Conn: s.shelf.config.Conn}
	if err := root.Call(ctx, "Target.createBrowserContext", cdp.Params{}, &made); err != nil {
		return nil, err
	}
	blank := cdp.Params{"url": "about:blank", "browserContextId": made.BrowserContextID}
	err := root.Call(ctx, "Target.createTarget", blank, &made)
	c := s.shelf.Add(made.BrowserContextID, nil)
	c.SetSpare(c.AddTarget(ownership.Info{ID: made.TargetID}, nil))
	return c, err
}

func (s *shell) Attach(ctx context.Context, pageID string, onEvent cdp.Handler) (cdp.Session, error) {
	s.shelf.withLock(func() { s.onEvent = onEvent })
	var made struct{ SessionID string }
	err := s.shelf.config.Conn.Call(ctx, "", "Target.attachToTarget",
		cdp.Params{"targetId": pageID, "flatten": true}, &made)
	return cdp.Session{Conn: s.shelf.config.Conn, ID: made.SessionID}, err
}

func (s *shell) Dispose(string) {}

func TestTheCheckFindsASettingThatStayed(t *testing.T) {
	ctx, s := t.Context(), launch(t)
	for method, params := range map[string]cdp.Params{
		"Emulation.setLocaleOverride":   {"locale": "en-NZ"},
		"Emulation.setTimezoneOverride": {"timezoneId": "Pacific/Chatham"},
	} {
		c, err := s.OpenBlank(ctx)
		must(t, err)
		w, err := c.spare.attach(ctx)
		must(t, err)
		w.like, err = w.sample(ctx)
		must(t, err)
		must(t, w.verify(ctx))

		other, err := s.Attach(ctx, c.spare.ID(), nil)
		must(t, err)
		must(t, other.Call(ctx, method, params, nil))
		if w.verify(ctx) == nil {
			t.Errorf("after %s, the page passes for a new one", method)
		}
	}
}

func TestTheCanaryFindsWhatAWipeLeaves(t *testing.T) {
	s := launch(t)
	left := func(clearStorage func(wiper, context.Context, string) error) string {
		kinds, err := s.shelf.leftBy(t.Context(), clearStorage)
		must(t, err)
		return strings.Join(slices.Sorted(slices.Values(kinds)), ", ")
	}
	clearing := func(origin, types string) func(wiper, context.Context, string) error {
		return func(w wiper, ctx context.Context, _ string) error {
			return w.Call(ctx, "Storage.clearDataForOrigin", cdp.Params{"origin": origin, "storageTypes": types}, nil)
		}
	}
	if got := left(wiper.clear); got != "" {
		t.Errorf("the wipe leaves %s", got)
	}
	// This is what a build would do that took "*" for an origin like any other.
	got := left(clearing("https://other.invalid", "all"))
	for kind := range strings.FieldsSeq("buckets caches cookies files indexedDB localStorage serviceWorkers " +
		"sessionStorage") {
		if !strings.Contains(got, kind+", "+kind+" of a frame") {
			t.Errorf("without a wipe, %s is missing from: %s", kind, got)
		}
	}
	if got := left(clearing("*", "cookies,local_storage")); strings.Contains(got, "cookies") ||
		!strings.Contains(got, "caches") {
		t.Errorf("a wipe of cookies and localStorage leaves %s", got)
	}
}
