package scope

import (
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Where Chrome has no dialogs of its own, it skips one unless a session has the Page domain on. A Watch must not count.

// dialogs is what a page has of them.
type dialogs struct {
	listeners []*session
	open      *dialog // as far as a Watch has heard
}

type dialog struct {
	Type              string
	HasBrowserHandler bool
}

// noteListener is the rule for Page.enable and Page.disable.
func noteListener(c *Command) error {
	return c.locked(func() error {
		c.session.target.listenForDialogs(c.session, c.Method == "Page.enable")
		return nil
	})
}

func (t *target) listenForDialogs(s *session, on bool) {
	t.dialogs.listeners = slices.DeleteFunc(t.dialogs.listeners, func(other *session) bool { return other == s })
	if on {
		t.dialogs.listeners = append(t.dialogs.listeners, s)
	} else {
		t.skipUnheardDialog()
	}
}

func (t *target) followDialogs(m envelope.Message) {
	switch m.Method {
	case "Page.javascriptDialogOpening":
		t.dialogs.open = new(envelope.Read[dialog](m.Params))
		t.skipUnheardDialog()
	case "Page.javascriptDialogClosed":
		t.dialogs.open = nil
	}
}

func (t *target) skipUnheardDialog() {
	if open := t.dialogs.open; open != nil && !open.HasBrowserHandler && len(t.dialogs.listeners) == 0 && t.watch != nil &&
		t.watch.scope.watching.dialogKeepers == 0 {
		t.watch.Post("Page.handleJavaScriptDialog", cdp.Params{"accept": open.Type == "beforeunload"}, nil)
	}
}

// KeepDialogs has a feature count as a listener on all pages, until release.
func (s *Scope) KeepDialogs() (release func()) {
	s.withLock(func() { s.watching.dialogKeepers++ })
	return func() {
		s.withLock(func() {
			s.watching.dialogKeepers--
			for _, t := range s.ownTargets() {
				t.skipUnheardDialog()
			}
		})
	}
}
