package scope

import (
	"context"
	"maps"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// ProbeUser is given a blank page that no lease sees.
type ProbeUser func(page cdp.Session, targetID string) error

// Probe opens a page for use. If it is to be isolated, it is in a throwaway context with those settings.
func (b *Browser) Probe(ctx context.Context, isolated bool, settings cdp.Params, use ProbeUser) error {
	// What is made is waited for, also when ctx ends, so that it can be closed.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	params := cdp.Params{"url": "about:blank", "background": true, "hidden": true}
	if isolated {
		id, err := b.createThrowaway(lasting, settings)
		if err != nil {
			return err
		}
		defer b.disposeThrowaway(lasting, id)
		params["browserContextId"] = id
		// Only this command turns on download events, and it needs a context. Borrowed leases have none to use.
		b.downloads.Deny(id)
	}
	var page struct{ TargetID string }
	err := b.root.Call(lasting, "Target.createTarget", params, &page)
	if envelope.IsRefusal(err) {
		delete(params, "hidden") // not every browser has such pages
		err = b.root.Call(lasting, "Target.createTarget", params, &page)
	}
	if err != nil {
		return err
	}
	defer func() { _ = b.root.Call(lasting, "Target.closeTarget", cdp.Params{"targetId": page.TargetID}, nil) }()
	return b.visit(ctx, page.TargetID, func(session cdp.Session) error { return use(session, page.TargetID) })
}

// MakesContexts tries to make one, since Electron, and a Chrome whose policy forbids incognito, do not say in any other
// way that they cannot. The verdict lasts as long as the connection, so one refusal is not enough.
func (b *Browser) MakesContexts(ctx context.Context) (bool, error) {
	for range 2 {
		id, err := b.createThrowaway(ctx, nil)
		if err == nil {
			b.disposeThrowaway(ctx, id)
		}
		if !envelope.IsRefusal(err) {
			return true, err
		}
	}
	return false, nil
}

func (b *Browser) createThrowaway(ctx context.Context, settings cdp.Params) (id string, err error) {
	var made struct{ BrowserContextID string }
	params := cdp.Params{"disposeOnDetach": true}
	maps.Copy(params, settings)
	err = b.root.Call(ctx, "Target.createBrowserContext", params, &made)
	return made.BrowserContextID, err
}
