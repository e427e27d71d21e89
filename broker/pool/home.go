package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// A home is a browser of a lease's own that starts with files of the worker's. Those can come only over a lease, so
// that is granted first, and its connections wait for the launch.

// quitTime is how long a browser may take to write its profile and exit.
const quitTime = 20 * time.Second

func (p *Pool) furnish(l *Lease) error {
	l.furnished = make(chan struct{})
	l.Placement.Capabilities = p.capabilities(true)
	for _, feature := range p.Features {
		if feature.Furnish != nil {
			if err := feature.Furnish(l); err != nil {
				return err
			}
		}
	}
	return nil
}

// moveIn runs after the grant. So notices reach the worker as warnings, and a failure ends the lease.
func (p *placed) moveIn(joins []Join) error {
	l := p.lease
	if l.Fill != nil {
		if err := l.Fill(l.Context); err != nil {
			return err
		}
	}
	close(l.furnished)
	if err := p.start(l.Context, joins); err != nil {
		return err
	}
	for _, notice := range l.Placement.Notices {
		l.Warn(notice)
	}
	l.Placement.Notices = nil
	return p.scope.TakeProfile(l.Context)
}

// afterFurnishing launches a browser once its home is ready.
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

// moveOut brings the profile back to the worker. The browser must exit by itself, which is when it writes the last.
func (p *placed) moveOut(ctx context.Context, end lease.End) error {
	if end.Reason != lease.Released {
		return errors.New("only a clean release brings it back")
	}
	m := p.member
	if err := context.Cause(m.browser.Context()); err != nil {
		return err
	}
	quitting, cancel := context.WithTimeout(ctx, quitTime)
	defer cancel()
	m.quitting.Store(true)
	m.browser.Root().Post("Browser.close", nil, nil)
	if !wait.On(quitting, m.gone) {
		return fmt.Errorf("the browser did not exit within %s", quitTime)
	}
	return p.lease.Collect(ctx)
}
