package scope

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/backoff"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
)

const (
	// searchTime bounds a search, since the download may be the owner's.
	searchTime = 30 * time.Second
	// askPagesAfter gives the download's file time to appear, which spares every page a visit.
	askPagesAfter = 100 * time.Millisecond
)

// search finds the lease of a download whose frame is no target. It is needed only when no client has enabled the
// Page domain there, as that would have told of the download first. The frame may be gone or its page busy, and a
// denied or borrowed download has no staged file, so it looks for both.
func (b *Browser) search(d *download, frameID string) {
	d.holding = true
	scopes := slices.Collect(maps.Keys(b.scopes))
	b.workers.Go(func() {
		ctx, stop := context.WithTimeout(b.Context(), searchTime)
		defer stop()
		found := func(s *Scope, contextID string) {
			s.Contain(func() {
				s.withLock(func() { d.assign(s, contextID) })
			})
			stop()
		}
		var searches sync.WaitGroup
		searches.Go(func() { findStaged(ctx, scopes, d.GUID, found) })
		select {
		case <-time.After(askPagesAfter):
			for _, s := range scopes {
				s.findFrame(ctx, &searches, frameID, found)
			}
			<-ctx.Done()
		case <-ctx.Done():
		}
		if err := contain.Do(func() { b.spares.withLock(func() { b.release(d) }) }); err != nil {
			b.conn.Fail(err)
		}
		searches.Wait()
	})
}

func findStaged(ctx context.Context, scopes []*Scope, guid string, found func(*Scope, string)) {
	again := backoff.Backoff{First: 5 * time.Millisecond, Most: time.Second / 2}
	for {
		for _, s := range scopes {
			var downloader Downloads
			if s.withLock(func() { downloader = s.downloader }); downloader == nil {
				continue
			}
			if contextID := downloader.Locate(guid); contextID != "" {
				found(s, contextID)
				return
			}
		}
		if !again.Wait(ctx) {
			return
		}
	}
}

func (s *Scope) findFrame(ctx context.Context, searches *sync.WaitGroup, frameID string, found func(*Scope, string)) {
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	for _, t := range s.ownTargets() {
		if info := t.Info; info.IsPage() || info.Type == "iframe" {
			searches.Go(func() {
				if s.hasFrame(ctx, info.ID, frameID) {
					found(s, info.Context)
				}
			})
		}
	}
}

type frameTree struct {
	Frame       struct{ ID string }
	ChildFrames []frameTree
}

func (t frameTree) has(id string) bool {
	return t.Frame.ID == id || slices.ContainsFunc(t.ChildFrames, func(child frameTree) bool { return child.has(id) })
}

func (s *Scope) hasFrame(ctx context.Context, targetID, frameID string) bool {
	var result struct{ FrameTree frameTree }
	err := s.visit(ctx, targetID, func(page cdp.Session) error { return page.Call(ctx, "Page.getFrameTree", nil, &result) })
	return err == nil && result.FrameTree.has(frameID)
}
