package recycle

import (
	"context"
	"fmt"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Playwright sizes the window of each page before it looks at it, and each change of size draws the page anew. So a
// window keeps its last size until its next client sets one, or might see it.

// Bounds is a window's place, as CDP has it.
type Bounds struct {
	Left   int    `json:"left"`
	Top    int    `json:"top"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	State  string `json:"windowState"`
}

// window is the reply to Browser.getWindowForTarget.
type window struct {
	WindowID int
	Bounds   Bounds
}

func (w *window) ask() step { return step{"Browser.getWindowForTarget", cdp.Params{}, w} }

const sizeScript = "[innerWidth, innerHeight, outerWidth, outerHeight].join()"

// sized is the same place with another size.
func (b Bounds) sized(width, height int) Bounds {
	b.Width, b.Height = width, height
	return b
}

// isFilledBy takes the result of sizeScript.
func (b Bounds) isFilledBy(page evaluated) bool {
	return page.text() == fmt.Sprintf(`"%d,%d,%[1]d,%[2]d"`, b.Width, b.Height)
}

// place sets the window's bounds, and returns when the page has heard so.
func (w wiper) place(ctx context.Context, bounds Bounds) error {
	var now window
	err := w.all(ctx, now.ask())
	if err == nil {
		err = w.Call(ctx, "Browser.setWindowBounds", cdp.Params{"windowId": now.WindowID, "bounds": bounds}, nil)
	}
	for err == nil {
		var size evaluated
		err = w.all(ctx, evaluate(sizeScript, &size))
		if bounds.isFilledBy(size) {
			break
		}
		wait.For(ctx, time.Millisecond) // no event tells
	}
	return err
}

// PendingBounds is what the page's window must be before a client may see it, or nil if it is that. It needs no lock.
func (t *Target) PendingBounds() *Bounds {
	if t == nil {
		return nil
	}
	return t.bounds.Load()
}

// SizedByClient says that a client is about to set the size of the page's window. It needs no lock.
func (t *Target) SizedByClient() {
	if t != nil {
		t.bounds.Store(nil)
	}
}

// PlaceWindow applies the PendingBounds, if there are any.
func (t *Target) PlaceWindow(ctx context.Context) error {
	bounds := t.PendingBounds()
	if bounds == nil {
		return nil
	}
	defer t.bounds.Store(nil)
	return t.withWiper(ctx, wipeTime, func(ctx context.Context, w wiper) error { return w.place(ctx, *bounds) })
}

// CanResize reports whether a spare page can stand in for a new one of that size.
func (s *Shelf) CanResize(width, height int) bool {
	const least, most = 100, 10_000
	return s.pristine.Load() != nil && min(width, height) >= least && max(width, height) <= most
}

// Resize follows CanResize.
func (t *Target) Resize(width, height int) {
	t.bounds.Store(new(t.context.shelf.pristine.Load().Bounds.sized(width, height)))
}
