package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/backoff"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// disposalsAtOnce is small because Chrome stalls every lease for as long as it has disposals queued.
const disposalsAtOnce = 2

// Dispose follows End, and removes all that the lease made. nil confirms it; after an error, call it again.
func (s *Scope) Dispose(ctx context.Context) error {
	b := s.browser
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.Context(), cancel)()

	// A lost browser has taken the contexts with it, and the journal remembers the borrowed tabs.
	if err := s.removeAll(ctx); err != nil && b.Context().Err() == nil {
		return err
	}
	s.retired.Do(s.retire)
	return nil
}

// Settle follows End, and waits for the hooks that the worker should hear of. It returns their warning, if any.
func (s *Scope) Settle(ctx context.Context) (warning string) {
	_ = s.downloads.AwaitDeliveries(ctx, "") // they have a deadline, and the worker takes none after the end
	if !s.hasCloseHooks() {
		return ""
	}
	var warnings []string
	for _, err := range s.runFinalHooks(ctx) {
		warnings = append(warnings, err.Error())
	}
	return strings.Join(warnings, "; ")
}

// runFinalHooks does nothing after the first time.
func (s *Scope) runFinalHooks(ctx context.Context) (warnings []error) {
	s.final.Do(func() {
		var contexts []string
		s.withLock(func() { contexts = s.browser.ledger.Contexts(s) })
		warnings = s.beforeClose(ctx, Closing{Contexts: contexts, Final: true})
		s.Contain(s.offerToKeep)
	})
	return warnings
}

func (s *Scope) removeAll(ctx context.Context) error {
	b := s.browser
	s.runFinalHooks(ctx)
	s.withLock(s.recallRecycled)
	// Disposing does not wait for commands in flight: one that opens a page may only end with its context.
	// What arrives meanwhile is found by the next round.
	for {
		var contexts []string
		var tabs []*target
		err := s.until(ctx, func() bool {
			contexts, tabs = b.ledger.Contexts(s), s.singleTabs()
			return len(contexts)+len(tabs) > 0 || s.pending.work == 0
		})
		if err != nil {
			return fmt.Errorf("waiting for commands in flight: %w", err)
		}
		if len(contexts)+len(tabs) == 0 {
			return nil
		}
		for _, tab := range tabs {
			err = errors.Join(err, s.closeTab(ctx, tab))
		}
		for _, id := range contexts {
			err = errors.Join(err, b.disposeContext(ctx, id))
		}
		if err != nil {
			return err
		}
	}
}

// singleTabs lists the pages that must be closed one by one: borrowed ones, and hidden ones.
func (s *Scope) singleTabs() []*target {
	return slices.DeleteFunc(s.ownTargets(), func(t *target) bool { return t.recorded == nil && !t.outlivesContext })
}

func (b *Browser) paced(ctx context.Context, dispose func() error) error {
	if !wait.Send(ctx, b.disposal, struct{}{}) {
		return context.Cause(ctx)
	}
	defer func() { <-b.disposal }()
	return dispose()
}

func (b *Browser) disposeContext(ctx context.Context, id string) error {
	return b.paced(ctx, func() error {
		err := b.root.Call(ctx, "Target.disposeBrowserContext", cdp.Params{"browserContextId": id}, nil)
		if envelope.IsRefusal(err) {
			// The browser's owner, or an earlier attempt, may have disposed it.
			var listed struct{ BrowserContextIDs []string }
			if b.root.Call(ctx, "Target.getBrowserContexts", nil, &listed) == nil &&
				!slices.Contains(listed.BrowserContextIDs, id) {
				err = nil
			}
		}
		if err != nil {
			return fmt.Errorf("disposing a context: %w", err)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.forgetContext(id)
		return nil
	})
}

// disposeThrowaway disposes of a context that the broker has made for itself. If that fails, it goes on trying in the
// background.
func (b *Browser) disposeThrowaway(ctx context.Context, contextID string) {
	if b.disposeContext(ctx, contextID) != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.disposeUnowned(contextID)
	}
}

// disposeUnowned tries until the context is gone, which it also is with its browser.
func (b *Browser) disposeUnowned(contextID string) {
	b.start(func() {
		retry := backoff.Backoff{First: time.Second, Most: time.Minute}
		for {
			ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
			err := b.disposeContext(ctx, contextID)
			cancel()
			if err == nil || b.Context().Err() != nil {
				return
			}
			b.config.Log.Warn("a context of the broker's own was not disposed; trying again", "error", err)
			retry.Wait(b.Context())
		}
	})
}

// closeAgain is when a tab is told once more to close. Chrome forgets it if a navigation commits meanwhile.
const closeAgain = time.Second

// closeTab waits until the tab is gone, since the reply only says that it is closing.
func (s *Scope) closeTab(ctx context.Context, tab *target) error {
	gone := func() bool { return tab.scope() != s }
	ask := func() error {
		if err := s.browser.root.Call(ctx, "Target.closeTarget", cdp.Params{"targetId": tab.ID}, nil); err != nil {
			return err
		}
		closing, cancel := context.WithTimeout(ctx, closeAgain)
		defer cancel()
		return s.until(closing, gone)
	}
	return s.browser.paced(ctx, func() error {
		err := ask()
		for errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = ask()
		}
		return s.locked(func() error {
			if gone() {
				return nil
			}
			return fmt.Errorf("closing a tab: %w", err)
		})
	})
}

// retire drops what is left of the scope in the broker.
func (s *Scope) retire() {
	s.Contain(func() { s.withLock(s.forget) })
	for _, h := range slices.Backward(s.hooks) {
		if h.Disposed != nil {
			s.Contain(h.Disposed)
		}
	}
}

func (s *Scope) forget() {
	b := s.browser
	s.dropSessions()
	for _, idle := range s.watching.idleLooks {
		for _, look := range idle {
			b.detach(look.ID, "")
		}
	}
	if len(s.watching.watchers) > 0 {
		b.forWatchers.want(-1)
	}
	for _, id := range b.ledger.Contexts(s) {
		b.forgetContext(id)
	}
	for _, t := range s.ownTargets() {
		t.disown()
	}
	s.downloads.Close()
	delete(b.scopes, s)
}

// dropSessions ends the sessions of the lease's clients and watchers.
func (s *Scope) dropSessions() {
	for c := range s.clients.connections {
		c.closeRoot()
	}
	for _, w := range s.Watches() {
		if w.Parent != nil {
			continue
		}
		if w.pause == nil {
			s.browser.detach(w.ID, "")
		}
		s.browser.dropSession(w.ID)
	}
}
