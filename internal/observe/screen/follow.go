package screen

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Interval is the shortest time between two frames.
const Interval = 100 * time.Millisecond

// A page at rest is looked at again after so many intervals, which double from the first to the last.
const firstRest, lastRest = 3, 48

// Frame is one picture of a stream.
type Frame struct {
	PageID        string
	JPEG          []byte
	Width, Height float64 // of the viewport, in CSS pixels
}

// Stream says what to follow.
type Stream struct {
	MaxWidth, MaxHeight int
	// Choose is asked at each interval for the page to show. It may name none.
	Choose func() (pageID string)
	// Show is given each frame that differs from the one before. Frames are skipped while it runs.
	Show func(Frame)
}

// Follow streams the chosen page until ctx ends.
func Follow(ctx context.Context, s scope.Access, stream Stream) {
	tick := time.NewTicker(Interval)
	defer tick.Stop()
	current := &cast{}
	defer func() { current.close() }()
	for {
		if id := stream.Choose(); id != current.pageID {
			current.close()
			current = openCast(ctx, s, id, stream)
		}
		current.step(stream.Show)
		if !wait.On(ctx, tick.C) {
			return
		}
	}
}

// cast is the screencast of one page.
type cast struct {
	pageID string
	look   *scope.Look // nil if the page has gone
	params cdp.Params
	shown  []byte
	rest   int // intervals between two looks at a page that seems not to change
	waited int // of those

	mu      sync.Mutex
	latest  json.RawMessage
	unacked int
}

func openCast(ctx context.Context, s scope.Access, pageID string, stream Stream) *cast {
	c := &cast{pageID: pageID, rest: firstRest, params: cdp.Params{
		"format": JPEG, "quality": jpegQuality, "maxWidth": stream.MaxWidth, "maxHeight": stream.MaxHeight,
		"maxFramesInFlight": 1,
	}}
	c.look, _ = s.Look(ctx, pageID, "stream", c.hear)
	if c.look != nil {
		c.look.Post(startCast, c.params, nil)
	}
	return c
}

func (c *cast) hear(m envelope.Message) {
	if m.Method == frameEvent {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.latest = m.Params
		c.unacked++
	}
}

func (c *cast) step(show func(Frame)) {
	if c.look == nil {
		return
	}
	c.mu.Lock()
	latest, unacked := c.latest, c.unacked
	c.latest, c.unacked = nil, 0
	c.mu.Unlock()
	frame := envelope.Read[struct {
		Data      []byte
		SessionID int
		Metadata  struct{ DeviceWidth, DeviceHeight, PageScaleFactor float64 }
	}](latest)
	for range unacked {
		c.look.Post("Page.screencastFrameAck", cdp.Params{"sessionId": frame.SessionID}, nil)
	}
	if frame.Data != nil && !bytes.Equal(frame.Data, c.shown) {
		c.shown, c.rest, c.waited = frame.Data, firstRest, 0
		scale := cmp.Or(frame.Metadata.PageScaleFactor, 1)
		show(Frame{c.pageID, frame.Data, frame.Metadata.DeviceWidth / scale, frame.Metadata.DeviceHeight / scale})
	} else if c.waited++; c.waited == c.rest {
		// Chrome drops the frames that it has no room for, even the last of a change, and refuses to start while the
		// page changes its process. A new screencast begins with what is there now, and can miss a change in the same ways.
		c.rest, c.waited = min(2*c.rest, lastRest), 0
		c.look.Post(stopCast, nil, nil)
		c.look.Post(startCast, c.params, nil)
	}
}

func (c *cast) close() {
	if c.look != nil {
		c.look.Close(stopCast)
	}
}
