package emulator

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// framesInFlight is how many frames a session gets before it must acknowledge one, as in Chrome.
const framesInFlight = 3

// largest lets no session's frames shrink, as they would for the tiny screencast that goes with a screenshot.
func largest(holds []*hold) any {
	area := func(h *hold) float64 {
		return cmp.Or(h.params.Number("maxWidth"), math.MaxInt32) * cmp.Or(h.params.Number("maxHeight"), math.MaxInt32)
	}
	return slices.MaxFunc(holds, func(a, b *hold) int { return cmp.Compare(area(a), area(b)) }).params
}

func (t *target) screencastFrame(frame json.RawMessage) {
	id := envelope.Read[struct{ SessionID int }](frame).SessionID
	if id != t.screencast {
		t.screencast, t.unackedFrames = id, 0
	}
	t.unackedFrames++
	for _, h := range t.settings[startScreencast] {
		if h.hears {
			h.skipped = frame
			h.sendFrame()
		}
	}
}

func (h *hold) sendFrame() {
	if h.skipped != nil && h.unacked < framesInFlight {
		h.session.emit("Page.screencastFrame", h.skipped)
		h.unacked, h.skipped = h.unacked+1, nil
	}
}

// acknowledgeFrame lets the quickest session set the pace. The others miss frames, but never the last.
func acknowledgeFrame(c *command) error {
	t := c.target
	if h := t.holdOf(c.session, startScreencast); h != nil {
		h.unacked = max(h.unacked-1, 0)
		h.sendFrame()
		for ; t.unackedFrames > h.unacked; t.unackedFrames-- {
			t.post(c.method, cdp.Params{"sessionId": t.screencast}, nil)
		}
	}
	return c.answer(nil)
}
