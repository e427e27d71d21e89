// Package screen takes pictures and streams of a lease's pages, on sessions of its own and without resizing them.
package screen

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Format is a kind of picture.
type Format string

// The formats.
const (
	PNG  Format = "png"
	JPEG Format = "jpeg"
)

const (
	jpegQuality = 70
	// drawTime is how long a page has to draw itself, before what it drew last will do.
	drawTime = time.Second
	// captureTime bounds the wait for either.
	captureTime = 6 * time.Second

	startCast  = "Page.startScreencast"
	stopCast   = "Page.stopScreencast"
	frameEvent = "Page.screencastFrame"
)

// ErrNoPicture is for a page that has crashed, or has hung before it drew anything.
var ErrNoPicture = errors.New("the page draws nothing")

// Capture takes a picture of a page's viewport. A page that hangs in a script or a dialog gives what it drew last.
func Capture(ctx context.Context, s scope.Access, pageID string, format Format) ([]byte, error) {
	params := cdp.Params{"format": format, "quality": jpegQuality, "optimizeForSpeed": true}
	return picture(ctx, s, pageID, string(format), func(look *scope.Look, done cdp.Handler) func() {
		cast := func() { look.Post(startCast, cdp.Params{"format": format, "quality": jpegQuality}, nil) }
		look.Post("Page.captureScreenshot", params, done)
		if look.InBackground {
			cast()
			return func() {}
		}
		return cast
	})
}

// Thumbnail is a small JPEG of what a page drew last.
func Thumbnail(ctx context.Context, s scope.Access, pageID string, width int) ([]byte, error) {
	return picture(ctx, s, pageID, "thumbnail", func(look *scope.Look, _ cdp.Handler) func() {
		// A scaled screenshot would resize the page for a moment.
		look.Post(startCast, cdp.Params{"format": JPEG, "quality": jpegQuality, "maxWidth": width, "maxHeight": width}, nil)
		return func() {}
	})
}

// picture returns the first picture that comes, as a reply or as a frame. ask returns what to try after drawTime.
func picture(
	ctx context.Context, s scope.Access, pageID, purpose string, ask func(*scope.Look, cdp.Handler) func(),
) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, captureTime, ErrNoPicture)
	defer cancel()
	first := make(chan envelope.Message, 1)
	offer := func(m envelope.Message) {
		if m.Method == "" || m.Method == frameEvent {
			wait.Offer(first, m)
		}
	}
	look, err := s.Look(ctx, pageID, purpose, offer)
	if err != nil {
		return nil, err
	}
	defer look.Close(stopCast)
	otherwise, late, refusal := ask(look, offer), time.After(drawTime), error(nil)
	for {
		select {
		case m := <-first:
			var taken struct{ Data []byte }
			if m.Method != "" {
				m.Result = m.Params
			}
			refusal = m.Decode(&taken)
			if refusal == nil {
				return taken.Data, nil
			}
			late = time.After(0) // Chrome refuses a screenshot while the page changes its process
		case <-late:
			otherwise()
			otherwise = func() {}
		case <-look.Gone():
			return nil, scope.ErrNoPage
		case <-ctx.Done():
			if refusal != nil {
				return nil, fmt.Errorf("%w: %w", context.Cause(ctx), refusal)
			}
			return nil, context.Cause(ctx)
		}
	}
}
