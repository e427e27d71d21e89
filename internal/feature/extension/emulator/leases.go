package emulator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Lease is what the browser's owner sees of a lease.
type Lease struct {
	ID   string `json:"id"`
	Name string `json:"name"` // of its tab group
	// Stopped is called when the owner stops it, with Chrome's banner or in the popup. It must not block.
	Stopped func(byBanner bool) `json:"-"`
	// Warn tells its worker something. It must not block.
	Warn func(text string) `json:"-"`
}

// Begin shows a lease to the owner. End must follow.
func (b *Browser) Begin(l Lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leases[l.ID] = l
	b.link.Post("", "begin", l, nil)
}

// End returns when the lease has no tab left. A shared one is the owner's again.
func (b *Browser) End(ctx context.Context, leaseID string) error {
	b.mu.Lock()
	delete(b.leases, leaseID)
	b.mu.Unlock()
	return b.link.Call(ctx, "", "end", cdp.Params{"id": leaseID}, nil)
}

// Assign tells the extension whose a page is, which puts its tab in the lease's group. It does not block.
func (b *Browser) Assign(targetID, leaseID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.targets[targetID]; t != nil && t.kind == "page" {
		t.request("assign", cdp.Params{"id": leaseID}, nil)
	}
}

// ErrNoSharedTab is Take's error while the owner shares no tab that is still free.
var ErrNoSharedTab = errors.New("the browser's owner has not shared a tab")

// Take attaches to the tab that the owner shared first, and returns its page's id once that is announced.
func (b *Browser) Take(ctx context.Context, leaseID string) (targetID string, err error) {
	var page *target
	err = cdp.Session{Conn: b.link}.Exchange(ctx, "take", cdp.Params{"id": leaseID}, func(m envelope.Message) error {
		var news tabNews
		if err := m.Decode(&news); err != nil || news.TargetInfo == nil {
			return cmp.Or(err, ErrNoSharedTab)
		}
		page = b.addTab(news)
		return nil
	})
	if err != nil {
		return "", err
	}
	return page.id, nil
}

func (b *Browser) stopped(params json.RawMessage) {
	stop := envelope.Read[struct{ ID, By string }](params)
	if l, ok := b.leases[stop.ID]; ok {
		l.Stopped(stop.By == "banner")
	}
}

// detached says why a tab is about to go. page is nil for a popup that was never attached.
func (b *Browser) detached(page *target, params json.RawMessage) {
	tab := envelope.Read[struct {
		ID     string
		Shared bool
	}](params)
	fate := "closed"
	if tab.Shared {
		fate = "given back to its owner"
	}
	why := "a tab was " + fate + ", because Chrome does not let an extension debug it: it showed a page of " +
		"Chrome's own, or a frame of another extension's, such as a password manager's. " +
		"Turn that extension off for the site, or use --attach auto"
	if l, ok := b.leases[tab.ID]; ok {
		l.Warn(why)
	}
	if page != nil {
		page.distribute(envelope.Message{Method: "Inspector.detached", Params: envelope.Marshal(cdp.Params{"reason": why})})
	}
}
