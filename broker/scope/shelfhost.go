package scope

import (
	"bytes"
	"cmp"
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// shelfHost is the browser as a recycle.Host.
type shelfHost struct{ *Browser }

func (b shelfHost) Start(task func()) bool { return b.start(task) }

func (b shelfHost) Dispose(contextID string) { b.disposeUnowned(contextID) }

func (b shelfHost) OpenBlank(ctx context.Context) (*recycle.Context, error) {
	id, err := b.createUnowned(ctx)
	if err != nil {
		return nil, err
	}
	var created struct{ TargetID string }
	err = b.root.Call(ctx, "Target.createTarget", cdp.Params{"url": blankURL, "browserContextId": id}, &created)
	b.mu.Lock()
	defer b.mu.Unlock()
	in, page := b.contexts[id], b.targets[created.TargetID]
	if err != nil || in == nil || page == nil {
		b.disposeUnowned(id)
		return nil, cmp.Or(err, ErrNoPage)
	}
	page.hidden = true
	in.life.SetSpare(page.life)
	return in.life, nil
}

// createUnowned disposes of a context that comes after ctx has ended.
func (b *Browser) createUnowned(ctx context.Context) (string, error) {
	made := make(chan string, 1)
	err := b.createContext(ctx, "", envelope.ParseObject(nil), func(id string) { made <- id })
	if err == nil {
		return <-made, nil
	}
	b.start(func() {
		if id := wait.Receive(b.Context(), made); id != "" {
			b.disposeThrowaway(b.Context(), id)
		}
	})
	return "", err
}

func (b shelfHost) Attach(ctx context.Context, pageID string, onEvent cdp.Handler) (cdp.Session, error) {
	s := &ownSession{}
	if onEvent != nil {
		s.onEvent = func(m envelope.Message) {
			if m.Method == "Target.attachedToTarget" {
				b.sessions.Add(envelope.Read[attachment](m.Params).SessionID, m.SessionID, s)
			}
			onEvent(m)
		}
	}
	if err := b.attachOwn(ctx, pageID, s); err != nil {
		return cdp.Session{}, err
	}
	return s.Session, nil
}

func (b shelfHost) Rename(old, id string) {
	in := b.contexts[old]
	if in == nil {
		b.replaceTarget(b.targets[old], old, id)
		return
	}
	delete(b.contexts, old)
	b.contexts[id] = &browserContext{route: in.route, life: in.life}
	for _, t := range b.targets {
		if t.Context == old {
			b.replaceTarget(t, old, id)
		}
	}
}

// replaceTarget changes the id of a target that no lease has, or that of its context. Whoever still holds the old
// record has a target that has gone.
func (b *Browser) replaceTarget(t *target, old, id string) {
	next := &target{Info: t.Info, browser: b, serial: t.serial, life: t.life, hidden: t.hidden}
	next.raw = bytes.ReplaceAll(t.raw, []byte(old), []byte(id))
	if t.ID == old {
		next.ID = id
	} else {
		next.Context = id
	}
	next.lingering, t.lingering = t.lingering, nil
	for _, p := range next.lingering {
		p.target = next
	}
	delete(b.targets, t.ID)
	b.targets[next.ID] = next
	b.ledger.Rename(t.ID, next.Info)
}
