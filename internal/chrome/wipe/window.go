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

// window is the reply to Browser.getWindowForTarget.
type window struct {
	WindowID int
	Bounds   Bounds
}

func (w *window) ask() step { return step{"Browser.getWindowForTarget", cdp.Params{}, w} }

const sizeScript = "[innerWidth, innerHeight, outerWidth, outerHeight].join()"

// Sized is the same place with another size.
func (b Bounds) Sized(width, height int) Bounds {
	b.Width, b.Height = width, height
	return b
}

// isFilledBy takes the result of sizeScript.
func (b Bounds) isFilledBy(page evaluated) bool {
	return page.text() == fmt.Sprintf(`"%d,%d,%[1]d,%[2]d"`, b.Width, b.Height)
}

// Place sets the window's bounds, and returns when the page has heard so.
func (p Page) Place(ctx context.Context, bounds Bounds) error {
	var now window
	err := p.all(ctx, now.ask())
	if err == nil {
		err = p.Call(ctx, "Browser.setWindowBounds", cdp.Params{"windowId": now.WindowID, "bounds": bounds}, nil)
	}
	for err == nil {
		var size evaluated
		err = p.all(ctx, evaluate(sizeScript, &size))
		if bounds.isFilledBy(size) {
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
