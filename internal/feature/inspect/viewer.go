package inspect

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// maxViewers bounds the screencasts that people add to one lease.
	maxViewers            = 8
	viewWidth, viewHeight = 1920, 1200
)

// Viewer is one person's live view of a lease.
type Viewer struct {
	// ID is random, and known only to that person.
	ID     string
	lease  *Lease
	person string

	mu     sync.Mutex
	pinned string       // the page that the person has chosen
	seen   screen.Frame // the last, without its picture

	inputs sync.Mutex // keeps input in order
}

var errNoViewer = refuse.NotInControl.Errorf("the live view has ended: open the lease again")

// View adds a viewer. person names it to others. Close must follow.
func (l *Lease) View(person string) (*Viewer, error) {
	v, d := &Viewer{ID: rand.Text(), lease: l, person: person}, &l.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.viewers) >= maxViewers {
		return nil, refuse.Limit.Errorf("the lease has %d live views open already", maxViewers)
	}
	if d.viewers == nil {
		d.viewers = map[string]*Viewer{}
	}
	d.viewers[v.ID] = v
	return v, nil
}

// Viewer finds one that is open.
func (l *Lease) Viewer(id string) (*Viewer, error) {
	l.desk.mu.Lock()
	defer l.desk.mu.Unlock()
	if v := l.desk.viewers[id]; v != nil {
		return v, nil
	}
	return nil, errNoViewer
}

// Follow streams frames until ctx or the lease ends. It calls idle at each interval, with the page that it is on.
func (v *Viewer) Follow(ctx context.Context, show func(screen.Frame), idle func(pageID string)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.lease.scope.Context(), cancel)()
	screen.Follow(ctx, v.lease.scope, screen.Stream{
		MaxWidth: viewWidth, MaxHeight: viewHeight,
		Choose: func() string {
			id := v.choose()
			idle(id)
			return id
		},
		Show: func(frame screen.Frame) {
			v.mu.Lock()
			v.seen, v.seen.JPEG = frame, nil
			v.mu.Unlock()
			show(frame)
		},
	})
}

func (v *Viewer) choose() string {
	pages := v.lease.scope.Pages()
	v.mu.Lock()
	pinned := v.pinned
	v.mu.Unlock()
	if slices.ContainsFunc(pages, func(p scope.Page) bool { return p.ID == pinned }) {
		return pinned
	}
	return v.lease.active(pages)
}

// Pin keeps the view on a page while that is open. With no page, it follows the active one.
func (v *Viewer) Pin(pageID string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.pinned = pageID
}

// Close gives up mouse and keyboard. A worker that waits for a person goes on waiting, since the job may be half done.
func (v *Viewer) Close() {
	d := &v.lease.desk
	d.change(func() {
		delete(d.viewers, v.ID)
		if d.driver == v {
			d.driver = nil
		}
	})
}
