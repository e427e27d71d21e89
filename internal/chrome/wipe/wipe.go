package wipe

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

//go:embed look.js
var lookScript string

// maxHeap is what a renderer that is kept may hold.
const maxHeap = 192 << 20

// Error gives a Reason as an error.
func (r Reason) Error() string { return string(r) }

// Page is a session of the broker's own on a page that is kept. Its methods must not be called from a handler.
type Page struct {
	cdp.Session
	ID   string
	Like *Pristine
}

type step struct {
	method string
	params cdp.Params
	result any // may be nil
}

// all sends commands at once, and waits for them.
func (p Page) all(ctx context.Context, steps ...step) (err error) {
	replies := make([]chan error, len(steps))
	for i, s := range steps {
		replies[i] = make(chan error, 1)
		p.Post(s.method, s.params, func(reply envelope.Message) { replies[i] <- reply.Decode(s.result) })
	}
	for i, s := range steps {
		if failure := p.Conn.Await(ctx, replies[i]); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.method, failure))
		}
	}
	return err
}

type evaluated struct {
	Result struct{ Value json.RawMessage }
}

func (e evaluated) text() string { return string(e.Result.Value) }

func evaluate(expression string, into *evaluated) step {
	return step{"Runtime.evaluate", cdp.Params{"expression": expression, "silent": true}, into}
}

func allowScripts(on bool) step {
	return step{method: "Emulation.setScriptExecutionDisabled", params: cdp.Params{"value": !on}}
}

// numbered tells whether a navigation has replaced the page's frame, as it does unless Chrome's RenderDocument is off: each frame
// numbers its nodes from one. A frame that stays remembers its input, such as where the mouse is.
type numbered struct{ Root struct{ NodeID int } }

func (n *numbered) ask() step { return step{"DOM.getDocument", cdp.Params{"depth": 0}, n} }

var forgetNodes = step{method: "DOM.disable", params: cdp.Params{}}

// Pristine is how a browser's new page looks.
type Pristine struct {
	window
	look evaluated
}

// Sample looks at a page that has never been used.
func (p Page) Sample(ctx context.Context) (*Pristine, error) {
	sample := &Pristine{}
	return sample, p.all(ctx, evaluate(lookScript, &sample.look), sample.ask())
}

// LeavesUnheard reports whether the page has no script that would hear of its closing.
func (p Page) LeavesUnheard(ctx context.Context) bool {
	const unheard = `![window, document].flatMap(target => Object.keys(getEventListeners(target)))
		.some(type => /^(beforeunload|unload|pagehide|visibilitychange|webkitvisibilitychange)$/.test(type))`
	var answer evaluated
	ask := evaluate(unheard, &answer)
	ask.params["includeCommandLineAPI"] = true
	return p.all(ctx, ask) == nil && answer.text() == "true"
}

// Silence stops a page's scripts and requests. It comes before the client's sessions leave, which would let go of the requests
// that they hold.
func (p Page) Silence(ctx context.Context) error {
	return p.all(ctx, allowScripts(false), step{method: "Page.stopLoading", params: cdp.Params{}}, new(numbered).ask(), forgetNodes,
		// This drops the listeners, some of which would run at the navigation even with scripts off.
		step{method: "Page.setDocumentContent", params: cdp.Params{"frameId": p.ID, "html": ""}})
}

// ClearSession removes the page's sessionStorage, while it is still at that origin.
func (p Page) ClearSession(ctx context.Context, origin string) error {
	return p.Call(ctx, "DOMStorage.clear", cdp.Params{"storageId": cdp.Params{"storageKey": origin + "/", "isLocalStorage": false}}, nil)
}

// Blank takes a silenced page back to where it began. sized means that its window still needs Place.
func (p Page) Blank(ctx context.Context, traces Traces) (sized bool, err error) {
	var last window
	if err := p.all(ctx, last.ask(), step{method: "Page.navigate", params: cdp.Params{"url": "about:blank"}}); err != nil {
		return false, err
	}
	// That reply can come before the document takes over. These cannot.
	var document numbered
	var size evaluated
	if err := p.all(ctx, allowScripts(true), evaluate("name = '', "+sizeScript, &size), document.ask(), forgetNodes); err != nil {
		return false, err
	}
	if document.Root.NodeID != 1 {
		return false, Frame
	}
	if last.Bounds.isFilledBy(size) && last.Bounds == p.Like.Bounds.Sized(last.Bounds.Width, last.Bounds.Height) {
		sized = last.Bounds != p.Like.Bounds
	} else if err := p.Place(ctx, p.Like.Bounds); err != nil {
		return false, err
	}
	reset := []step{{method: "Page.resetNavigationHistory", params: cdp.Params{}}}
	if traces.setFonts {
		// Nothing else makes Chrome apply its own anew.
		pixel := cdp.Params{"x": 0, "y": 0, "width": 1, "height": 1, "scale": 1}
		reset = append(reset, step{method: "Page.captureScreenshot", params: cdp.Params{"captureBeyondViewport": true, "clip": pixel}})
	}
	return sized, p.all(ctx, reset...)
}

// ClearContext wipes the context of a page that is blank, and is all that it has.
func (p Page) ClearContext(ctx context.Context, contextID string) error {
	// With an origin that is none, Chrome clears those of all, with their partitions and sessionStorage.
	err := p.all(ctx, step{method: "Storage.clearDataForOrigin", params: cdp.Params{"origin": "*", "storageTypes": "all"}},
		step{method: "Network.clearBrowserCache", params: cdp.Params{}},
		step{method: "Browser.resetPermissions", params: cdp.Params{"browserContextId": contextID}})
	if err != nil {
		return err
	}
	var left struct{ Cookies []json.RawMessage }
	if err = p.Conn.Call(ctx, "", "Storage.getCookies", cdp.Params{"browserContextId": contextID}, &left); len(left.Cookies) > 0 {
		return fmt.Errorf("%w: a cookie is left", Check)
	}
	return err
}

// Verify returns an error unless the page looks like a new one. It also frees the last use's documents, which V8 would
// otherwise keep for dozens of tests. That is cheapest now, when little is alive.
func (p Page) Verify(ctx context.Context) error {
	var look evaluated
	var heap struct{ TotalSize, EmbedderHeapUsedSize, BackingStorageSize float64 }
	err := p.all(ctx, evaluate(lookScript, &look),
		// This fails while another session's locale is in effect. Asking Intl would cost each renderer a megabyte.
		step{method: "Emulation.setLocaleOverride", params: cdp.Params{}},
		// A profile ends with one plain collection. HeapProfiler.collectGarbage would also drop the compiled scripts.
		step{method: "HeapProfiler.startSampling", params: cdp.Params{"samplingInterval": 1 << 30}},
		step{method: "HeapProfiler.stopSampling", params: cdp.Params{}},
		step{"Runtime.getHeapUsage", cdp.Params{}, &heap})
	if err != nil {
		return err
	}
	if got, want := look.text(), p.Like.look.text(); got != want || got == "" {
		return fmt.Errorf("%w: the page shows %s, and a new one %s", Check, got, want)
	}
	if heap.TotalSize+heap.EmbedderHeapUsedSize+heap.BackingStorageSize > maxHeap {
		return Worn
	}
	return nil
}
