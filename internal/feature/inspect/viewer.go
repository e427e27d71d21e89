package inspect

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const (
	// maxViewers bounds the screencasts that people add to one lease.
	maxViewers            = 8
	viewWidth, viewHeight = 1920, 1200
	// viewBeat is the longest silence of a stream, so that each end can tell a page at rest from a broken connection.
	viewBeat = 2 * time.Second
	// absence is how long a person whose stream has broken keeps mouse and keyboard.
	absence = time.Minute
)

// Viewer is one person's live view of a lease.
type Viewer struct {
	// ID is random, and known only to that person.
	ID     string
	lease  *Lease
	person string

	// Guarded by the desk's lock.
	pinned    string       // the page that the person has chosen
	page      string       // the page that is being streamed
	seen      screen.Frame // the last, without its picture
	streams   int          // how many have begun; only the last counts
	endStream func()

	inputs sync.Mutex // keeps input in order
}

// News is how a view stands. It has a picture only if that is new.
type News struct {
	Viewer  string  `json:"viewer"`
	Page    string  `json:"page"`
	Pinned  bool    `json:"pinned"`
	Driving bool    `json:"driving"`
	Dialog  *Dialog `json:"dialog,omitempty"`
	JPEG    []byte  `json:"jpeg,omitempty"`
}

var errNoViewer = refuse.NotInControl.Errorf("the live view has ended: open the lease again")

// View finds the viewer whose stream broke, or else adds one. person names it to others. Follow must follow.
func (l *Lease) View(person, formerID string) (*Viewer, error) {
	d := &l.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	if v := d.viewers[formerID]; v != nil && v.person == person {
		return v, nil
	}
	if len(d.viewers) >= maxViewers {
		return nil, refuse.Limit.Errorf("the lease has %d live views open already", maxViewers)
	}
	v := &Viewer{ID: rand.Text(), lease: l, person: person, endStream: func() {}}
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

// Follow streams news until tell fails, ctx or the lease ends, or the viewer closes or gets another stream.
func (v *Viewer) Follow(ctx context.Context, tell func(News) error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.lease.scope.Context(), cancel)()
	defer v.streamEnded(v.beginStream(cancel))

	v.choose()
	frames := make(chan screen.Frame)
	defer wait.Background(func(ctx context.Context) {
		screen.Follow(ctx, v.lease.scope, screen.Stream{
			MaxWidth: viewWidth, MaxHeight: viewHeight, Choose: v.choose,
			Show: func(frame screen.Frame) { wait.Send(ctx, frames, frame) },
		})
	})()
	for frame := (screen.Frame{}); ctx.Err() == nil; {
		news, changed := v.news(frame)
		if tell(news) != nil {
			return
		}
		frame = screen.Frame{}
		select {
		case frame = <-frames:
		case <-changed:
		case <-time.After(viewBeat):
		case <-ctx.Done():
		}
	}
}

// news takes a frame, which may be zero, for seen.
func (v *Viewer) news(frame screen.Frame) (News, <-chan struct{}) {
	d := &v.lease.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	news := News{Viewer: v.ID, Page: v.page, Driving: d.driver == v, Dialog: d.dialogs[v.page]}
	news.Pinned = v.page != "" && v.page == v.pinned
	if frame.JPEG != nil && frame.PageID == v.page {
		news.JPEG = frame.JPEG
		v.seen, v.seen.JPEG = frame, nil
	}
	return news, d.changed.Next()
}

// beginStream ends the stream before, which a cut may have left open.
func (v *Viewer) beginStream(end func()) (number int) {
	v.lease.desk.change(func() {
		v.endStream()
		v.streams++
		v.endStream, number = end, v.streams
	})
	return number
}

// streamEnded closes the viewer, unless it gets another stream. Only a driver is waited for.
func (v *Viewer) streamEnded(number int) {
	d := &v.lease.desk
	closeUnlessBack := func() {
		if v.streams == number {
			v.close()
		}
	}
	d.change(func() {
		if d.driver == v {
			time.AfterFunc(absence, func() { d.change(closeUnlessBack) })
		} else {
			closeUnlessBack()
		}
	})
}

func (v *Viewer) choose() string {
	pages := v.lease.scope.Pages()
	id := v.lease.active(pages)
	d := &v.lease.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.ContainsFunc(pages, func(p scope.Page) bool { return p.ID == v.pinned }) {
		id = v.pinned
	}
	if id != v.page {
		v.page = id
		d.changed.Notify()
	}
	return id
}

// Pin keeps the view on a page while that is open. With no page, it follows the active one.
func (v *Viewer) Pin(pageID string) { v.lease.desk.change(func() { v.pinned = pageID }) }

// Close gives up mouse and keyboard. A worker that waits for a person goes on waiting, since the job may be half done.
func (v *Viewer) Close() { v.lease.desk.change(v.close) }

func (v *Viewer) close() {
	d := &v.lease.desk
	v.endStream()
	delete(d.viewers, v.ID)
	if d.driver == v {
		d.driver = nil
	}
}
