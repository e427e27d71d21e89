package clipboard

import (
	"context"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// input is a kind that may use the clipboard, as the script calls it.
type input string

const keys, middleClick input = "keys", "middle"

// warningTime bounds the wait for a page's documents to hear of an input, since one of its frames may hang.
const warningTime = 2 * time.Second

func kindOf(params *envelope.Object) input {
	const controlOrMeta, shift = 2 | 4, 8
	const keyInsert, keyDelete, keyC, keyV, keyX = 45, 46, 67, 86, 88
	modifiers, code := int(params.Number("modifiers")), int(params.Number("windowsVirtualKeyCode"))
	switch {
	case params.String("button") == "middle" && params.String("type") != "mouseMoved":
		return middleClick
	case len(params.Strings("commands")) > 0:
		return keys
	case params.String("type") == "keyUp":
	case modifiers&controlOrMeta != 0 && slices.Contains([]int{keyC, keyV, keyX, keyInsert}, code),
		modifiers&shift != 0 && (code == keyInsert || code == keyDelete),
		slices.Contains([]string{"Copy", "Cut", "Paste"}, params.String("key")):
		return keys
	}
	return ""
}

// expect has a page's documents listen until done, if the input may use the clipboard. done does not block.
func (c *clipboard) expect(ctx context.Context, targetID string, params *envelope.Object) (done func()) {
	kind := kindOf(params)
	if kind == "" {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, warningTime)
	defer cancel()
	page := c.pageWith(targetID)
	for _, heard := range c.tell(page, func(inputs []input) []input { return append(inputs, kind) }) {
		wait.On(ctx, heard)
	}
	return func() { c.tell(page, func(inputs []input) []input { return inputs[1:] }) }
}

// pageWith is the page of a target, which may be a frame.
func (c *clipboard) pageWith(targetID string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for w := range c.scripts {
		if w.Target.ID == targetID {
			return w.Top().Target.ID
		}
	}
	return targetID
}

func (c *clipboard) tell(page string, change func([]input) []input) (heard []<-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.underWay[page] = change(c.underWay[page]); len(c.underWay[page]) == 0 {
		delete(c.underWay, page)
	}
	for w := range c.scripts {
		if w.Top().Target.ID == page {
			done := make(chan struct{})
			c.install(w, func() { close(done) })
			heard = append(heard, done)
		}
	}
	return heard
}
