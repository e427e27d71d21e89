package evidence

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/observe/activity"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
)

const (
	// A lease keeps the pictures of the pages that closed last.
	maxPictures     = 32
	maxPictureBytes = 16 << 20
	picturesAtOnce  = 4
	// lastWordTime bounds the wait for bodies and cookies, which a page that hangs never gives.
	lastWordTime = 3 * time.Second
	// doubtfulTime bounds the wait for a page that may have nothing to draw, which holds up its client.
	doubtfulTime = 1500 * time.Millisecond
)

// picture is the last look at a page, or why there was none.
type picture struct {
	page activity.Origin
	time time.Time
	jpeg []byte
	err  error
}

// lookLast reads what would go with the pages that are chosen, and takes their pictures if asked to.
func (r *recording) lookLast(ctx context.Context, chosen func(pageID string) bool, withPictures bool) {
	if r.scope.Browser().Context().Err() != nil {
		return
	}
	active := r.recorder.Active()
	pages := slices.DeleteFunc(r.scope.Pages(), func(p scope.Page) bool { return !chosen(p.ID) })
	var lookers errgroup.Group
	lookers.SetLimit(picturesAtOnce)
	for _, page := range slices.Backward(pages[max(0, len(pages)-maxPictures):]) {
		lookers.Go(func() error {
			var reading sync.WaitGroup
			defer reading.Wait()
			reading.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, lastWordTime)
				defer cancel()
				r.scope.Contain(func() { r.recorder.Closing(ctx, page.ID) })
			})
			if withPictures {
				r.scope.Contain(func() { r.takePicture(ctx, page, r.recorder.Origin(active)) })
			}
			return nil
		})
	}
	_ = lookers.Wait()
}

func (r *recording) takePicture(ctx context.Context, page scope.Page, active activity.Origin) {
	p, blank := picture{page: r.recorder.Origin(page.ID), time: time.Now()}, activity.Blank(page.URL)
	if p.page.Number == 0 || blank && p.page != active {
		return
	}
	// A crashed page may have been reloaded, and a blank one that is in use written to. If not, they never draw.
	if blank || page.Crashed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, doubtfulTime, screen.ErrNoPicture)
		defer cancel()
	}
	p.jpeg, p.err = screen.Capture(ctx, r.scope, page.ID, screen.JPEG)
	if p.err != nil && page.Crashed {
		p.err = errors.New("it has crashed")
	}
	r.album.keep(p)
	hasOwnVideo := r.films != nil && r.films.byContext && p.page.Context != active.Context
	if p.jpeg != nil && (p.page == active || hasOwnVideo) {
		r.films.show(p.page, p.jpeg) // the page may close before the screencast has reached it
	}
}

// album has a lease's pictures, oldest first.
type album struct {
	mu       sync.Mutex
	pictures []picture
	dropped  int
}

func (a *album) keep(p picture) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.pictures, func(old picture) bool { return old.page == p.page }); i >= 0 && p.err != nil {
		return
	} else if i >= 0 {
		a.pictures = slices.Delete(a.pictures, i, i+1)
	}
	a.pictures = append(a.pictures, p)
	bytes := 0
	for i, p := range slices.Backward(a.pictures) {
		bytes += len(p.jpeg)
		if i < len(a.pictures)-1 && (bytes > maxPictureBytes || len(a.pictures)-i > maxPictures) {
			a.pictures, a.dropped = slices.Delete(a.pictures, 0, i+1), a.dropped+i+1
			return
		}
	}
}

// of copies a context's pictures, and says how many of the lease's have made room for newer ones.
func (a *album) of(context int) (pictures []picture, dropped int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.pictures), func(p picture) bool { return !p.page.In(context) }), a.dropped
}

func (a *album) forget(context int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pictures = slices.DeleteFunc(a.pictures, func(p picture) bool { return p.page.In(context) })
}
