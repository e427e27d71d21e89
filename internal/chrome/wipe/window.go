package wipe

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Playwright sizes the window of each page before it looks at it, and each change of size draws the page anew. So a window keeps its last
// size until its next client sets one, or might see it.

// Bounds is a window's place, as CDP has it.
type Bounds struct {
	Left   int    `json:"left"`
	Top    int    `json:"top"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	State  string `json:"windowState"`
}

// Window is the reply to Browser.getWindowForTarget.
type Window struct {
	WindowID int
	Bounds   Bounds
}

func (w *Window) ask() step { return step{"Browser.getWindowForTarget", cdp.Params{}, w} }

const sizeScript = "[innerWidth, innerHeight, outerWidth, outerHeight].join()"

// isOnlySized reports whether a window differs from a new one in its size alone, and its page fills it.
func (p Page) isOnlySized(window Bounds, page evaluated) bool {
	sized := p.Like.Bounds
	sized.Width, sized.Height = window.Width, window.Height
	return window == sized && page.text() == fmt.Sprintf(`"%d,%d,%[1]d,%[2]d"`, window.Width, window.Height)
}

// SizeBack makes the window that of a new page, and returns when the page has heard so.
func (p Page) SizeBack(ctx context.Context, window Window) error {
	err := p.Call(ctx, "Browser.setWindowBounds", cdp.Params{"windowId": window.WindowID, "bounds": p.Like.Bounds}, nil)
	for err == nil {
		var size evaluated
		err = p.all(ctx, evaluate(sizeScript, &size))
		if size.text() == p.Like.size.text() {
			break
		}
		wait.For(ctx, time.Millisecond) // no event tells
	}
	return err
}

// blind has what clients send a new page before they size it. The Browser domain is for its own rules to judge.
var blind = regexp.MustCompile(`^(\w+\.enable|(Browser|Network|Security|Target)\.\w+|Runtime\.addBinding|Emulation\.setFocusEmulationEnabled|` +
	`Page\.(getFrameTree|createIsolatedWorld|setLifecycleEventsEnabled|setBypassCSP|setInterceptFileChooserDialog))$`)

// MaySeeSize is false for a command that neither tells of a blank page's size nor runs a script in it.
func MaySeeSize(method string, params json.RawMessage) bool {
	if method == "Page.addScriptToEvaluateOnNewDocument" {
		return envelope.ParseObject(params).Bool("runImmediately")
	}
	return !blind.MatchString(method)
}
