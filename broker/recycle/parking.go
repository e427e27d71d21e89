package recycle

import (
	"context"
	"slices"
)

// Playwright closes a context's first page after it has applied a storageState, and many tests close theirs before they
// close the context. Such a page is parked: it is made blank, and is the context's next page.

// CanPark reports whether the page can be kept in place of its closing. obstacle is as for Close.
func (t *Target) CanPark(obstacle Reason) bool {
	if t == nil || t.context.spare != nil {
		return false
	}
	page, _ := t.context.keepable(obstacle)
	needsPage := func(other *Target) bool { return other.info.Type != "service_worker" }
	// Its sessionStorage can be cleared only for the origin that it is at.
	return page == t && !t.hadOthers && !slices.ContainsFunc(t.others(), needsPage)
}

// LeavesUnheard reports whether the page has no script that would hear of its closing.
func (t *Target) LeavesUnheard(ctx context.Context) bool {
	unheard := false
	_ = t.withWiper(ctx, busyAfter/2, func(ctx context.Context, w wiper) error { // after an error, the page is closed
		unheard = w.leavesUnheard(ctx)
		return nil
	})
	return unheard
}

// Park follows CanPark.
func (t *Target) Park(withdraw Withdraw) {
	c, s := t.context, t.context.shelf
	origin, leave := t.origin, withdraw(t)
	c.spare, t.blanking = t, true
	c.enter(Parked)
	s.limitSpares(c)
	s.config.Host.Start(func() {
		err := t.withWiper(s.config.Conn.Context(), wipeTime, func(ctx context.Context, w wiper) error {
			if err := w.silence(ctx); err != nil {
				return err
			}
			if err := w.clearSession(ctx, origin); err != nil {
				return err
			}
			leave()
			if err := t.blank(ctx, w); err != nil {
				return err
			}
			return w.verify(ctx)
		})
		s.withLock(func() { t.finishParking(err) })
	})
}

func (t *Target) finishParking(err error) {
	c := t.context
	t.blanking = false
	c.changed.Notify()
	switch {
	case c.spare != t || c.state == Gone:
	case err == nil && c.state == Parked:
		t.renew()
	case err == nil: // its context has been closed meanwhile, and that wipe renews it
	case c.state == Wiping:
		c.use.spoiled = err
		c.Discard()
	default:
		c.closeSpare()
	}
}
