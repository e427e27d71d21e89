package client

import (
	"context"
	"sync"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/chromedp"

	"github.com/browserbroker/browserbroker/devtools"
)

// Chromedp returns a chromedp context for a new tab of the lease, as chromedp.NewContext does for a local browser.
// Cancelling it closes the tab and keeps the lease. It also ends with the lease, and Err then says why.
func (l *Lease) Chromedp(parent context.Context, with ...chromedp.ContextOption) (context.Context, context.CancelFunc) {
	ctx, cancelAllocator := chromedp.NewAllocatorContext(parent, &allocator{lease: l})
	ctx, cancelTab := chromedp.NewContext(ctx, with...)
	return ctx, func() {
		cancelTab()
		cancelAllocator()
	}
}

// allocator gives chromedp a connection in place of a browser process.
type allocator struct {
	lease *Lease
	open  sync.WaitGroup
}

// Attaches makes chromedp open a tab of its own, and keeps it from sending Browser.close.
func (*allocator) Attaches() bool { return true }

func (a *allocator) Wait() { a.open.Wait() }

func (a *allocator) Allocate(ctx context.Context, options ...chromedp.BrowserOption) (*chromedp.Browser, error) {
	conn, err := a.lease.Connect(ctx)
	if err != nil {
		return nil, err
	}
	// The connection outlives ctx, since chromedp closes its tab only after that has ended.
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	a.open.Go(func() {
		<-ctx.Done()
		_ = chromedp.Cancel(ctx)
		disconnect()
	})
	return chromedp.NewBrowserTransport(connected, &transport{Conn: conn}, options...)
}

// transport is a chromedp.Transport.
type transport struct {
	devtools.Conn
	debugf func(string, ...any)
}

// SetDebugf is how chromedp passes on WithDebugf.
func (t *transport) SetDebugf(debugf func(string, ...any)) { t.debugf = debugf }

func (t *transport) Read(ctx context.Context, into *cdproto.Message) error {
	message, err := t.Recv(ctx)
	if err != nil {
		return err
	}
	if t.debugf != nil {
		t.debugf("<- %s", message)
	}
	return jsonv2.Unmarshal(message, into, chromedp.DefaultUnmarshalOptions)
}

func (t *transport) Write(ctx context.Context, message *cdproto.Message) error {
	command, err := jsonv2.Marshal(message, chromedp.DefaultMarshalOptions)
	if err != nil {
		return err
	}
	if t.debugf != nil {
		t.debugf("-> %s", command)
	}
	return t.Send(ctx, command)
}
