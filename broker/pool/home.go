package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/sessions"
	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// quitTime is how long a browser may take to write its profile and exit.
const quitTime = 20 * time.Second

// Home is a browser of a lease's own that starts with files of the worker's. Those can come only over a lease, so that is
// granted first, and its connections wait for the launch.
type Home struct {
	*Request
	// Context is cancelled when the lease ends, with its lease.End as the cause.
	Context context.Context
	// Grant is what the worker is told. What a Join changes comes too late for it, apart from notices.
	Grant *lease.Placement

	// Fill, if set, runs before the launch. Collect runs when a release has let the browser exit in good order.
	Fill, Collect func(context.Context) error

	disposed []func()
}

// OnDisposed calls f when the browser has gone, or will not be launched.
func (h *Home) OnDisposed(f func()) { h.disposed = append(h.disposed, f) }

// homeLease is the lease of a Home.
type homeLease struct {
	Home
	member *member
	cancel context.CancelCauseFunc

	ready  chan struct{} // closed when the launch has succeeded or failed
	placed *placed       // nil if there was no browser
	works  bool
}

func (p *plan) openHome(request Request, end func(lease.End)) (sessions.Scope, error) {
	furnished := make(chan struct{})
	request.furnished, request.warnings = furnished, &lease.Warnings{}
	h := &homeLease{Home: Home{Request: &request, Grant: &lease.Placement{Warnings: request.warnings}}, ready: make(chan struct{})}
	h.Context, h.cancel = context.WithCancelCause(context.Background())
	h.Grant.Capabilities = (&member{pool: p.pool, launched: true, exclusive: true}).capabilities()
	err := h.furnish(p.pool.Features)
	if err == nil {
		h.member, err = p.pool.reserve(request)
	}
	if err != nil {
		h.cancel(err)
		h.cleanUp()
		return nil, err
	}
	h.Grant.BrowserID, h.Grant.Rung = h.member.id, h.member.rung()
	p.pool.workers.Go(func() {
		defer close(h.ready)
		err := contain.Run(func() error { return h.launch(p.joins, furnished, end) })
		h.works = err == nil
		if err != nil && h.Context.Err() == nil {
			end(lease.End{Reason: lease.BrowserLost, Message: "its browser was not launched: " + err.Error()})
		}
	})
	return h, nil
}

func (h *homeLease) furnish(features []Feature) error {
	for _, feature := range features {
		if feature.Furnish != nil {
			if err := feature.Furnish(&h.Home); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *homeLease) launch(joins []Join, furnished chan struct{}, end func(lease.End)) error {
	if h.Fill != nil {
		if err := h.Fill(h.Context); err != nil {
			return err
		}
	}
	close(furnished)
	l, err := h.member.open(h.Context, *h.Request, end)
	if err != nil {
		return err
	}
	h.placed = h.member.hold(l)
	if err := h.member.join(h.Context, l, joins); err != nil {
		return err
	}
	for _, notice := range l.Placement.Notices {
		l.Warn(notice)
	}
	return l.Scope.TakeProfile(h.Context)
}

// afterFurnishing launches a browser once its Home is ready.
type afterFurnishing struct {
	attach.Source
	furnished <-chan struct{}
}

func (s afterFurnishing) Open(ctx context.Context) (*attach.Browser, error) {
	if !wait.On(ctx, s.furnished) {
		return nil, context.Cause(ctx)
	}
	return s.Source.Open(ctx)
}

// launched returns the lease on its browser, or nil while there is none.
func (h *homeLease) launched() *placed {
	if !wait.IsOver(h.ready) {
		return nil
	}
	return h.placed
}

func (h *homeLease) Placement() lease.Placement {
	placement := *h.Grant
	if p := h.launched(); p != nil {
		placement.Version = p.Placement().Version
	}
	return placement
}

func (h *homeLease) Usage() lease.Usage {
	if p := h.launched(); p != nil {
		return p.Usage()
	}
	return lease.Usage{}
}

func (h *homeLease) Connect(ctx context.Context) (devtools.Conn, error) {
	if !wait.On(ctx, h.ready) {
		return nil, context.Cause(ctx)
	}
	if !h.works {
		wait.On(ctx, h.Context.Done())
		return nil, cmp.Or(context.Cause(h.Context), context.Cause(ctx))
	}
	return h.placed.Connect(ctx)
}

func (h *homeLease) End(end lease.End) {
	h.cancel(end)
	if p := h.launched(); p != nil {
		p.End(end)
	}
}

func (h *homeLease) Settle(ctx context.Context) (warning string) {
	<-h.ready
	if h.placed == nil {
		return ""
	}
	end, _ := errors.AsType[lease.End](context.Cause(h.Context))
	h.placed.End(end)
	warning = h.placed.Settle(ctx)
	if h.Collect == nil || !h.works {
		return warning
	}
	err := errors.New("only a clean release brings it back")
	if end.Reason == lease.Released {
		err = h.member.quit(ctx)
	}
	if err == nil {
		err = h.Collect(ctx)
	}
	if err != nil {
		return strings.TrimPrefix(fmt.Sprintf("%s; the profile folder is as it was before the launch: %v", warning, err), "; ")
	}
	return warning
}

// quit has a launched browser exit by itself, which is when it writes the last of its profile.
func (m *member) quit(ctx context.Context) error {
	if err := context.Cause(m.browser.Context()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, quitTime)
	defer cancel()
	m.quitting.Store(true)
	m.browser.Root().Post("Browser.close", nil, nil)
	if !wait.On(ctx, m.gone) {
		return fmt.Errorf("the browser did not exit within %s", quitTime)
	}
	return nil
}

// Dispose closes the browser, since its own profile cannot be disposed of like a context.
func (h *homeLease) Dispose(ctx context.Context) error {
	<-h.ready
	h.member.close(errDone)
	if !wait.On(ctx, h.member.gone) {
		return context.Cause(ctx)
	}
	if h.placed == nil {
		h.member.release(nil)
	} else if err := h.placed.Dispose(ctx); err != nil {
		return err
	}
	h.cleanUp()
	return nil
}

func (h *homeLease) cleanUp() {
	for _, f := range slices.Backward(h.disposed) {
		f()
	}
}
