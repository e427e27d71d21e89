package inspect

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/internal/observe/screen"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// inputTime is how long a page may take for what a person did in one go.
const inputTime = 15 * time.Second

// Input is one thing that a person does with mouse, finger or keyboard, in the terms of the DOM's events.
type Input struct {
	Type      string  `json:"type"` // mousedown, mouseup, mousemove, wheel, swipe, keydown, keyup, text or paste
	X         float64 `json:"x"`    // from 0 to 1 across the picture
	Y         float64 `json:"y"`
	Button    int     `json:"button"`
	Buttons   int     `json:"buttons"`
	Clicks    int     `json:"clicks"`
	DeltaX    float64 `json:"deltaX"` // in pixels for a wheel, and like X for a swipe
	DeltaY    float64 `json:"deltaY"`
	Key       string  `json:"key"`
	Code      string  `json:"code"`
	KeyCode   int     `json:"keyCode"`
	Text      string  `json:"text"`
	Modifiers int     `json:"modifiers"` // CDP's bits
}

const control, meta, shift = 2, 4, 8

// pastes reports whether the input would read the clipboard, which all leases of a browser share with its owner.
// A person's own arrives as a paste.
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
	case "swipe": // a page without touch would ignore a finger
		in.DeltaX, in.DeltaY = -in.DeltaX*on.Width, -in.DeltaY*on.Height
		return mouse("mouseWheel", "")
	case "keydown":
		return key("keyDown")
	case "keyup":
		return key("keyUp")
	case "text", "paste":
		return "Input.insertText", cdp.Params{"text": in.Text}
	}
	return "", nil
}

// Send passes input to the page that the person has last been shown. What follows the opening of a dialog is dropped.
func (v *Viewer) Send(ctx context.Context, inputs []Input) error {
	v.inputs.Lock()
	defer v.inputs.Unlock()
	l, d := v.lease, &v.lease.desk
	d.mu.Lock()
	driving, seen := d.driver == v, v.seen
	d.mu.Unlock()
	if !driving {
		return errNotDriver
	}
	ctx, cancel := context.WithTimeout(ctx, inputTime)
	defer cancel()
	look, err := l.scope.Look(ctx, seen.PageID, "visit", nil)
	if err != nil {
		return refuse.NoPage.Errorf("there is no page to take the input: %v", err)
	}
	defer look.Close()
	// Input that opens a dialog gets no reply until that closes.
	defer wait.Background(func(sending context.Context) {
		if d.await(sending, func() bool { return d.dialogs[seen.PageID] != nil }) {
			cancel()
		}
	})()
	for _, in := range inputs {
		method, params := in.command(seen)
		if method == "" {
			return refuse.Invalid.Errorf("%.40q is not a kind of input", in.Type)
		}
		if in.pastes() || l.dialog(seen.PageID) != nil {
			continue
		}
		wanted := true
		if in.Type == "paste" {
			wanted = l.offerPaste(ctx, look.Session, in.Text)
		}
		if wanted {
			_ = look.Input(ctx, method, params) // waiting keeps text in order with keys; the input may close its page
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return refuse.NoPage.Errorf("the page does not take input: a script or a dialog holds it")
		}
	}
	return nil
}
