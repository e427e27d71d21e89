package extension

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/feature/extension/emulator"
	"github.com/browserbroker/browserbroker/internal/sys/printable"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// confinedTracing is the first Chrome on which an extension's trace is known to hold only the tab's processes.
	confinedTracing = 156
	// endTime bounds the wait for the extension to confirm that a lease has no tab left.
	endTime = 30 * time.Second
)

// Absent is the feature of a broker without the extension.
func Absent() pool.Feature {
	return pool.Feature{Prepare: func(request *pool.Request) (pool.Join, error) {
		if request.Options.SharedTab {
			return nil, refuse.Unsupported.Errorf("--shared-tab needs the extension, in whose popup the owner shares a tab: " +
				"start the broker with --attach extension --allow-borrow")
		}
		return nil, nil
	}}
}

// Feature ties leases to the extension. alone says that the broker has no other browser.
func (s *Source) Feature(alone bool) pool.Feature {
	f := &feature{source: s, alone: alone}
	return pool.Feature{Prepare: f.prepare, Connected: f.connected}
}

type feature struct {
	source    *Source
	alone     bool
	browserID atomic.Value // a string, once the extension has connected
}

func (f *feature) prepare(request *pool.Request) (pool.Join, error) {
	switch options := request.Options; {
	case options.SharedTab && !options.Borrow:
		return nil, refuse.Invalid.Errorf("a shared tab has its owner's logins: add --borrow to --shared-tab")
	case f.alone && !options.Borrow: // the pool would learn this only when the extension connects
		return nil, refuse.Unsupported.Errorf("this broker reaches its browser through an extension, which cannot create " +
			"isolated contexts: ask for --borrow, and work in tabs with the owner's logins")
	case options.SharedTab:
		request.Prefer = func() string {
			id, _ := f.browserID.Load().(string)
			return id
		}
	}
	return f.join, nil
}

func (f *feature) connected(_ context.Context, browser *pool.Browser) error {
	if browser.Backend != attach.BackendExtension {
		return nil
	}
	f.browserID.Store(browser.ID)
	major := builds.Major(browser.Version().Product)
	can := &browser.Capabilities
	can.SharedTabs, can.PageTracing, can.FileURLs = true, major >= confinedTracing, false
	return nil
}

func (f *feature) join(ctx context.Context, l *pool.Lease) error {
	if l.Browser.Backend != attach.BackendExtension {
		if l.Options.SharedTab {
			return refuse.NoBrowser.Errorf("the extension is not connected")
		}
		return nil
	}
	browser, onStop := f.source.browser.Load(), func(byBanner bool) { l.End(stopped(byBanner)) }
	browser.Begin(emulator.Lease{ID: l.ID, Name: name(l.Spec), Warn: l.Warn, Stopped: onStop})
	l.Scope.Use(scope.Hooks{
		Serve: map[string]scope.Rule{
			"Storage.getCookies": cookiesOfPages(l.Scope),
			// Each tab has a root session here, so Chrome's own store of bodies is private.
			"Network.enable": unchanged, "Network.configureDurableMessages": unchanged,
		},
		Disposed: func() {
			ctx, cancel := context.WithTimeout(context.Background(), endTime)
			defer cancel()
			_ = browser.End(ctx, l.ID) // an extension that is cut off lets go of every tab by itself
		},
	})
	err := l.Scope.Watch(ctx, func(w *scope.Watch) { browser.Assign(w.Target.ID, l.ID) })
	if err == nil && l.Options.SharedTab {
		err = takeSharedTab(ctx, browser, l)
	}
	return err
}

func unchanged(*scope.Command) error { return nil }

// name is for a tab group, which has little room.
func name(spec lease.Spec) string {
	labels := spec.Options.Labels
	return fmt.Sprintf("%.32s · %s", printable.Line(cmp.Or(labels["job"], labels["worker"], "lease")), spec.ID)
}

func stopped(byBanner bool) lease.End {
	if byBanner {
		return lease.End{Reason: lease.StoppedByOwner, Message: "the browser's owner dismissed Chrome's debugging banner"}
	}
	return lease.End{Reason: lease.StoppedByOwner, Message: "the browser's owner stopped it in the extension"}
}

func takeSharedTab(ctx context.Context, browser *emulator.Browser, l *pool.Lease) error {
	id, err := browser.Take(ctx, l.ID)
	if errors.Is(err, emulator.ErrNoSharedTab) {
		return refuse.NotAllowed.Errorf(`%v, or another lease has taken it: `+
			`ask them to click "Share this tab" in the extension's popup`, err)
	}
	if err == nil {
		// By its reply, the scope has heard of the page.
		err = l.Browser.Root().Call(ctx, "Target.getTargetInfo", cdp.Params{"targetId": id}, nil)
	}
	if err == nil {
		err = l.Scope.TakeOver(id)
	}
	if err != nil {
		return refuse.Unsupported.Errorf("cannot take the shared tab: %v", err)
	}
	return nil
}

// cookiesOfPages answers a question for all cookies with those that the lease's pages and frames use. The extension
// gives no others, and Playwright cannot make a request of its own without an answer.
func cookiesOfPages(s scope.Access) scope.Rule {
	return func(c *scope.Command) error {
		c.Aside(func(ctx context.Context) error {
			cookies, seen := []json.RawMessage{}, map[string]bool{}
			for _, w := range s.Watches() {
				var result struct{ Cookies []json.RawMessage }
				if w.Target.Type == "worker" || w.Call(ctx, "Network.getCookies", nil, &result) != nil {
					continue // it has closed meanwhile
				}
				for _, cookie := range result.Cookies {
					if !seen[string(cookie)] {
						cookies, seen[string(cookie)] = append(cookies, cookie), true
					}
				}
			}
			c.Answer(cdp.Params{"cookies": cookies})
			return nil
		})
		return nil
	}
}
