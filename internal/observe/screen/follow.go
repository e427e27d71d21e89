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

// stillTicks is how many intervals without a frame mean that a page has come to rest.
const stillTicks = 3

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
func Follow(ctx context.Context, s *scope.Scope, stream Stream) {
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
	still  int // intervals since shown changed

	mu      sync.Mutex
	latest  json.RawMessage
	unacked int
}

func openCast(ctx context.Context, s *scope.Scope, pageID string, stream Stream) *cast {
	c := &cast{pageID: pageID, params: cdp.Params{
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
		c.shown, c.still = frame.Data, 0
		scale := cmp.Or(frame.Metadata.PageScaleFactor, 1)
		show(Frame{c.pageID, frame.Data, frame.Metadata.DeviceWidth / scale, frame.Metadata.DeviceHeight / scale})
	} else if c.still++; c.still == stillTicks || c.shown == nil && c.still%(3*stillTicks) == 0 {
		// Chrome drops the frames that it has no room for, even the last of a change, and refuses to start while the
		// page changes its process. A new screencast begins with what is there now.
		c.look.Post(stopCast, nil, nil)
		c.look.Post(startCast, c.params, nil)
	}
}

func (c *cast) close() {
	if c.look != nil {
		c.look.Close(stopCast)
	}
}
