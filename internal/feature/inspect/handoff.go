package inspect

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const maxMessageBytes = 1024

// Handoff says who waits for a person, and whether one has taken over. The zero value is a lease left to its worker.
type Handoff struct {
	Asked   time.Time
	Message string
	Taken   bool
	TakenBy string
}

// desk is where a lease's workers and people meet. A browser's handlers take its lock.
type desk struct {
	mu      sync.Mutex
	asks    []*ask // oldest first
	viewers map[string]*Viewer
	driver  *Viewer
	dialogs map[string]*Dialog // those that are open, by page
	changed wait.Change
}

type ask struct {
	since    time.Time
	message  string
	answered bool
}

// change runs f with the lock held, and wakes those who wait.
func (d *desk) change(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
	d.changed.Notify()
}

// await waits until holds, which runs with the lock held, is true. It reports false if ctx ended first.
func (d *desk) await(ctx context.Context, holds func() bool) bool {
	return d.changed.Until(ctx, &d.mu, holds) == nil
}

// state needs the lock.
func (d *desk) state() (h Handoff) {
	if len(d.asks) > 0 {
		h.Asked, h.Message = d.asks[0].since, d.asks[0].message
	}
	if d.driver != nil {
		h.Taken, h.TakenBy = true, d.driver.person
	}
	return h
}

// Handoff is how things stand now.
func (l *Lease) Handoff() Handoff {
	l.desk.mu.Lock()
	defer l.desk.mu.Unlock()
	return l.desk.state()
}

// AwaitHandoff asks for a person, and returns when one has handed the lease back. tell hears of each change before.
func (l *Lease) AwaitHandoff(ctx context.Context, message string, tell func(Handoff) error) error {
	if len(message) > maxMessageBytes {
		return refuse.Invalid.Errorf("the message has %d bytes; the limit is %d", len(message), maxMessageBytes)
	}
	d, own := &l.desk, &ask{since: time.Now(), message: message}
	d.change(func() { d.asks = append(d.asks, own) })
	defer d.change(func() { d.asks = slices.DeleteFunc(d.asks, func(a *ask) bool { return a == own }) })
	l.note("handoff", "the worker asked for a person: "+message)
	for {
		d.mu.Lock()
		state, answered, changed := d.state(), own.answered, d.changed.Next()
		d.mu.Unlock()
		if answered {
			return nil
		}
		if err := tell(state); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-l.scope.Context().Done():
			return l.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *Lease) note(kind, text string) {
	if l.recorder != nil {
		l.recorder.Note(kind, text)
	}
}

var errNotDriver = refuse.NotInControl.Errorf("you do not have the lease's mouse and keyboard: take over first")

// TakeOver gives the viewer mouse and keyboard, until it hands back or goes.
func (v *Viewer) TakeOver(ctx context.Context) error {
	v.inputs.Lock() // so that the first input finds its dialogs heard
	defer v.inputs.Unlock()
	began, err := v.becomeDriver()
	if began {
		v.lease.note("handoff", "a person took over")
		v.keepDialogs()
		err = v.lease.hearDialogs(ctx)
	}
	return err
}

func (v *Viewer) becomeDriver() (began bool, err error) {
	d := &v.lease.desk
	d.change(func() {
		switch {
		case d.viewers[v.ID] != v:
			err = errNoViewer
		case d.driver == nil:
			d.driver, began = v, true
		case d.driver != v:
			err = refuse.NotInControl.Errorf("another person has taken over this lease")
		}
	})
	return began, err
}

// HandBack lets the workers go on that wait for a person.
func (v *Viewer) HandBack() error {
	d, err := &v.lease.desk, errNotDriver
	d.change(func() {
		if d.driver == v {
			for _, a := range d.asks {
				a.answered = true
			}
			d.driver, d.asks, err = nil, nil, nil
		}
	})
	if err == nil {
		v.lease.note("handoff", "the person handed back")
	}
	return err
}
