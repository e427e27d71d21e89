package wipe_test

import (
	"io"
	"sync"
	"testing"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/chrome/wipe"
	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheCheckFindsASettingThatStayed(t *testing.T) {
	ctx := t.Context()
	launcher, err := attach.NewLauncher(attach.LaunchOptions{Path: testbrowser.HeadlessShell(t), StateDir: t.TempDir()})
	must(t, err)
	browser, err := launcher.Open(ctx)
	must(t, err)
	conn := cdp.NewConn(browser.Transport, &sync.Mutex{}, func(envelope.Message) {})
	defer conn.Close(io.EOF)

	for method, params := range map[string]cdp.Params{
		"Emulation.setLocaleOverride":   {"locale": "en-NZ"},
		"Emulation.setTimezoneOverride": {"timezoneId": "Pacific/Chatham"},
	} {
		var made struct{ BrowserContextID, TargetID, SessionID string }
		must(t, conn.Call(ctx, "", "Target.createBrowserContext", cdp.Params{}, &made))
		must(t, conn.Call(ctx, "", "Target.createTarget", cdp.Params{"url": "about:blank", "browserContextId": made.BrowserContextID}, &made))
		session := func() cdp.Session {
			must(t, conn.Call(ctx, "", "Target.attachToTarget", cdp.Params{"targetId": made.TargetID, "flatten": true}, &made))
			return cdp.Session{Conn: conn, ID: made.SessionID}
		}
		page := wipe.Page{Session: session()}
		page.Like, err = page.Sample(ctx)
		must(t, err)
		must(t, page.Verify(ctx))

		must(t, session().Call(ctx, method, params, nil))
		if page.Verify(ctx) == nil {
			t.Errorf("after %s, the page passes for a new one", method)
		}
	}
}
