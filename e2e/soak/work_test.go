//go:build soak

package soak_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// browser is a CDP client whose failures are errors, since a crash may excuse them.
type browser struct {
	cdp.Session
	downloaded chan struct{}
}

func dial(ctx context.Context, url string) (*browser, error) {
	source, err := attach.Parse(url, attach.Options{Type: "cdp", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	opened, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	b := &browser{downloaded: make(chan struct{}, 1)}
	b.Conn = cdp.NewConn(opened.Transport, new(sync.Mutex), func(m envelope.Message) {
		if m.Method == "Browser.downloadProgress" && strings.Contains(string(m.Params), `"completed"`) {
			b.downloaded <- struct{}{}
		}
	})
	return b, nil
}

func (b *browser) close() { b.Conn.Close(io.EOF) }

func (b *browser) open(ctx context.Context, contextID, url string) (cdp.Session, error) {
	var ids struct{ TargetID, SessionID string }
	err := b.Call(ctx, "Target.createTarget", cdp.Params{"url": "about:blank", "browserContextId": contextID}, &ids)
	if err == nil {
		err = b.Call(ctx, "Target.attachToTarget", cdp.Params{"targetId": ids.TargetID, "flatten": true}, &ids)
	}
	page := cdp.Session{Conn: b.Conn, ID: ids.SessionID}
	if err == nil {
		err = page.Call(ctx, "Page.navigate", cdp.Params{"url": url}, nil)
	}
	if err == nil {
		err = expect(ctx, page,
			`new Promise(done => document.readyState === 'complete' ? done() : addEventListener('load', done))
			.then(() => document.title)`, "form")
	}
	return page, err
}

func expect(ctx context.Context, page cdp.Session, script, want string) error {
	var reply struct{ Result struct{ Value string } }
	err := page.Call(ctx, "Runtime.evaluate",
		cdp.Params{"expression": script, "awaitPromise": true, "userGesture": true}, &reply)
	if err != nil {
		return fmt.Errorf("%s: %w", script, err)
	} else if reply.Result.Value != want {
		return fmt.Errorf("%s gave %q, not %q", script, reply.Result.Value, want)
	}
	return nil
}

// work checks that a lease starts clean, and then does one of the things that leave something to clean up.
func (s *soak) work(ctx context.Context, b *browser, random *rand.Rand, name string, halfWay func()) error {
	page, err := b.open(ctx, "", s.site.URL)
	if err == nil {
		err = expect(ctx, page, fmt.Sprintf("document.cookie = '%s=1'; document.cookie + localStorage.length + "+
			"(localStorage.used = '')", name), name+"=10")
	}
	if err != nil {
		return err
	}
	halfWay()
	switch random.IntN(20) {
	case 0:
		var made struct{ BrowserContextID string }
		if err = b.Call(ctx, "Target.createBrowserContext", nil, &made); err == nil {
			_, err = b.open(ctx, made.BrowserContextID, s.site.URL)
		}
	case 1:
		err = expect(ctx, page, "String(open('/popup').closed)", "false")
	case 2:
		err = s.download(ctx, b, page)
	case 3:
		page.Post("Runtime.evaluate", cdp.Params{"expression": "new Promise(() => {})", "awaitPromise": true}, nil)
	}
	if err != nil {
		return err
	}
	return expect(ctx, page, "document.cookie", name+"=1")
}

func (s *soak) download(ctx context.Context, b *browser, page cdp.Session) error {
	dir := s.TempDir()
	err := b.Call(ctx, "Browser.setDownloadBehavior",
		cdp.Params{"behavior": "allow", "downloadPath": dir, "eventsEnabled": true}, nil)
	if err == nil {
		err = expect(ctx, page, "location = '/report'", "/report")
	}
	if err != nil {
		return err
	}
	select {
	case <-b.downloaded:
	case <-b.Conn.Context().Done():
		return context.Cause(b.Conn.Context())
	case <-ctx.Done():
		return fmt.Errorf("the download: %w", ctx.Err())
	}
	if data, err := os.ReadFile(filepath.Join(dir, "report.txt")); string(data) != "report" {
		return fmt.Errorf("the download holds %q: %w", data, err)
	}
	s.downloaded.Add(1)
	return nil
}
