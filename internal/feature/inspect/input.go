package inspect

import (
	"cmp"
	"context"
	"strings"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// Input is one thing that a person does with mouse or keyboard, in the terms of the DOM's events.
type Input struct {
	Type      string  `json:"type"` // mousedown, mouseup, mousemove, wheel, keydown, keyup or text
	X         float64 `json:"x"`    // from 0 to 1 across the picture
	Y         float64 `json:"y"`
	Button    int     `json:"button"`
	Buttons   int     `json:"buttons"`
	Clicks    int     `json:"clicks"`
	DeltaX    float64 `json:"deltaX"`
	DeltaY    float64 `json:"deltaY"`
	Key       string  `json:"key"`
	Code      string  `json:"code"`
	KeyCode   int     `json:"keyCode"`
	Text      string  `json:"text"`
	Modifiers int     `json:"modifiers"` // CDP's bits
}

const control, meta, shift = 2, 4, 8

// pastes reports whether the input would read the clipboard, which all leases of a browser share with its owner.
// A person's own arrives as text.
func (in Input) pastes() bool {
	const keyV, keyInsert = 86, 45
	return in.Modifiers&(control|meta) != 0 && (in.KeyCode == keyV || strings.EqualFold(in.Key, "v")) ||
		in.Modifiers&shift != 0 && (in.KeyCode == keyInsert || in.Key == "Insert") || in.Key == "Paste" || in.Button == 1
}

func (in Input) command(on screen.Frame) (method string, params cdp.Params) {
	mouse := func(kind, button string) (string, cdp.Params) {
		return "Input.dispatchMouseEvent", cdp.Params{
			"type": kind, "x": in.X * on.Width, "y": in.Y * on.Height, "button": cmp.Or(button, "none"), "buttons": in.Buttons,
			"clickCount": in.Clicks, "deltaX": in.DeltaX, "deltaY": in.DeltaY, "modifiers": in.Modifiers,
		}
	}
	key := func(kind string) (string, cdp.Params) {
		return "Input.dispatchKeyEvent", cdp.Params{
			"type": kind, "key": in.Key, "code": in.Code, "windowsVirtualKeyCode": in.KeyCode, "text": in.Text,
			"modifiers": in.Modifiers,
		}
	}
	buttons := map[int]string{0: "left", 2: "right"}
	switch in.Type {
	case "mousedown":
		return mouse("mousePressed", buttons[in.Button])
	case "mouseup":
		return mouse("mouseReleased", buttons[in.Button])
	case "mousemove":
		return mouse("mouseMoved", map[int]string{1: "left", 2: "right"}[in.Buttons])
	case "wheel":
		return mouse("mouseWheel", "")
	case "keydown":
		return key("keyDown")
	case "keyup":
		return key("keyUp")
	case "text":
		return "Input.insertText", cdp.Params{"text": in.Text}
	}
	return "", nil
}

// Send passes input to the page that the person has last been shown.
func (v *Viewer) Send(ctx context.Context, inputs []Input) error {
	v.inputs.Lock()
	defer v.inputs.Unlock()
	v.lease.desk.mu.Lock()
	driving := v.lease.desk.driver == v
	v.lease.desk.mu.Unlock()
	v.mu.Lock()
	seen := v.seen
	v.mu.Unlock()
	if !driving {
		return errNotDriver
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	look, err := v.lease.scope.Look(ctx, seen.PageID, "visit", nil)
	if err != nil {
		return refuse.NoPage.Errorf("there is no page to take the input: %v", err)
	}
	defer look.Close()
	for _, in := range inputs {
		method, params := in.command(seen)
		if method == "" {
			return refuse.Invalid.Errorf("%.40q is not a kind of input", in.Type)
		}
		// Waiting keeps text in order with keys. Input that closes its page or opens a dialog gets no reply.
		if !in.pastes() && look.Call(ctx, method, params, nil) != nil && ctx.Err() != nil {
			return refuse.NoPage.Errorf("the page does not take input: a script or a dialog holds it")
		}
	}
	return nil
}
