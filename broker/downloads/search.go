package downloads

import (
	"context"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/backoff"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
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
func (r *Router) search(d *download, frameID string) {
	d.holding = true
	stores := map[*Lease]Store{}
	for l := range r.leases {
		stores[l] = l.Store
	}
	r.start(func() {
		ctx, stop := context.WithTimeout(r.root.Conn.Context(), searchTime)
		var searches sync.WaitGroup
		defer searches.Wait()
		defer stop()
		type place struct {
			lease     *Lease
			contextID string
		}
		found := make(chan place, len(stores))
		for l, store := range stores {
			searches.Go(func() {
				if contextID := l.find(ctx, store, d.GUID, frameID); contextID != "" {
					found <- place{l, contextID}
				}
			})
		}
		at := wait.Receive(ctx, found)
		r.lock.Lock()
		defer r.lock.Unlock()
		d.assign(at.lease, at.contextID)
		r.release(d)
	})
}

func (l *Lease) find(ctx context.Context, store Store, guid, frameID string) (contextID string) {
	asked := make(chan string, 1)
	defer time.AfterFunc(askPagesAfter, func() { asked <- l.scope.FindFrame(ctx, frameID) }).Stop()
	again := backoff.Backoff{First: 5 * time.Millisecond, Most: askPagesAfter}
	for contextID == "" && again.Wait(ctx) {
		select {
		case contextID = <-asked:
		default:
			if store != nil {
				contextID = store.Locate(guid)
			}
		}
	}
	return contextID
}
