package inspect

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

const answerDialog = "Page.handleJavaScriptDialog"

// Dialog is an open alert, confirm, prompt or beforeunload.
type Dialog struct {
	Type          string `json:"type"`
	Message       string `json:"message"`
	DefaultPrompt string `json:"defaultPrompt"`

	session cdp.Session // Chrome takes an answer only from a session that heard it open
	closed  bool        // guarded by the desk's lock
}

// dialog returns a page's, or nil.
func (l *Lease) dialog(pageID string) *Dialog {
	l.desk.mu.Lock()
	defer l.desk.mu.Unlock()
	return l.desk.dialogs[pageID]
}

// noteDialog is a handler for a session that has Page enabled.
func (d *desk) noteDialog(pageID string, session cdp.Session, m envelope.Message) {
	switch m.Method {
	case "Page.javascriptDialogOpening":
		opened := envelope.Read[Dialog](m.Params)
		opened.Message, opened.DefaultPrompt, opened.session = shown(opened.Message), shown(opened.DefaultPrompt), session
		d.change(func() { d.dialogs[pageID] = &opened })
	case "Page.javascriptDialogClosed", "Inspector.targetCrashed":
		d.change(func() {
			if open := d.dialogs[pageID]; open != nil {
				open.closed = true
			}
		})
		d.forgetDialog(pageID, session)
	}
}

func (d *desk) forgetDialog(pageID string, heardBy cdp.Session) {
	d.change(func() {
		if open := d.dialogs[pageID]; open != nil && open.session == heardBy {
			delete(d.dialogs, pageID)
		}
	})
}

func (l *Lease) watchDialogs(w *scope.Watch) {
	if w.Target.IsPage() {
		w.EnablePage()
		w.OnEvent(func(m envelope.Message) { l.desk.noteDialog(w.Target.ID, w.Session, m) })
		w.OnEnd(func() { l.desk.forgetDialog(w.Target.ID, w.Session) })
	}
}

// hearDialogs begins once for a lease.
func (l *Lease) hearDialogs(ctx context.Context) (err error) {
	l.hearing.Do(func() { err = l.scope.Watch(ctx, l.watchDialogs) })
	return err
}

// keepDialogs leaves open, for as long as the viewer drives, those that no client listens for.
func (v *Viewer) keepDialogs() {
	l := v.lease
	release := l.scope.KeepDialogs()
	go l.scope.Contain(func() {
		defer release()
		l.desk.await(l.scope.Context(), func() bool { return l.desk.driver != v })
	})
}

// leaveDialogToPerson holds back a worker's answer while a person drives: Playwright dismisses each dialog at once.
func (l *Lease) leaveDialogToPerson(c *scope.Command) error {
	if !l.Handoff().Taken {
		return nil
	}
	c.Aside(func(ctx context.Context) error {
		// The worker's session may have been told first. After any reply, the broker's has been too.
		if err := l.scope.Browser().Root().Call(ctx, "Browser.getVersion", nil, nil); err != nil {
			return err
		}
		d, open, closed := &l.desk, l.dialog(c.TargetID), false
		if open == nil {
			return nil
		}
		d.await(ctx, func() bool {
			closed = open.closed
			return d.dialogs[c.TargetID] != open || d.driver == nil
		})
		if closed {
			c.Answer(nil)
		}
		return ctx.Err()
	})
	return nil
}

// Answer closes the dialog of the page that the person is shown. text is for a prompt.
func (v *Viewer) Answer(ctx context.Context, accept bool, text string) error {
	d := &v.lease.desk
	d.mu.Lock()
	driving, open := d.driver == v, d.dialogs[v.page]
	d.mu.Unlock()
	if !driving {
		return errNotDriver
	}
	if open == nil {
		return refuse.NoPage.Errorf("the dialog has closed")
	}
	ctx, cancel := context.WithTimeout(ctx, inputTime)
	defer cancel()
	if err := open.session.Call(ctx, answerDialog, cdp.Params{"accept": accept, "promptText": text}, nil); err != nil {
		return refuse.NoPage.Errorf("cannot answer the dialog: %v", err)
	}
	return nil
}
