package recycle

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

// wiper is a session of the broker's own on a page that is kept. Its methods are the steps of a wipe.
type wiper struct {
	cdp.Session
	pageID string
	like   *pristine
}

type step struct {
	method string
	params cdp.Params // may be nil
	result any        // may be nil
}

func (s step) orEmpty() cdp.Params {
	if s.params == nil {
		return cdp.Params{}
	}
	return s.params
}

// all sends commands at once, and waits for them.
func (w wiper) all(ctx context.Context, steps ...step) (err error) {
	replies := make([]chan error, len(steps))
	for i, s := range steps {
		replies[i] = make(chan error, 1)
		w.Post(s.method, s.orEmpty(), func(reply envelope.Message) { replies[i] <- reply.Decode(s.result) })
	}
	for i, s := range steps {
		if failure := w.Conn.Await(ctx, replies[i]); failure != nil {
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

// numbered tells whether a navigation has replaced the page's frame, as it does unless Chrome's RenderDocument is off:
// each frame numbers its nodes from one. A frame that stays remembers its input, such as where the mouse is.
type numbered struct{ Root struct{ NodeID int } }

func (n *numbered) ask() step { return step{"DOM.getDocument", cdp.Params{"depth": 0}, n} }

var forgetNodes = step{method: "DOM.disable"}

// pristine is how a browser's new page looks.
type pristine struct {
	window
	look evaluated
}

// sample looks at a page that has never been used.
func (w wiper) sample(ctx context.Context) (*pristine, error) {
	sample := &pristine{}
	return sample, w.all(ctx, evaluate(lookScript, &sample.look), sample.ask())
}

// leavesUnheard reports whether the page has no script that would hear of its closing.
func (w wiper) leavesUnheard(ctx context.Context) bool {
	const unheard = `![window, document].flatMap(target => Object.keys(getEventListeners(target)))
		.some(type => /^(beforeunload|unload|pagehide|visibilitychange|webkitvisibilitychange)$/.test(type))`
	var answer evaluated
	ask := evaluate(unheard, &answer)
	ask.params["includeCommandLineAPI"] = true
	return w.all(ctx, ask) == nil && answer.text() == "true"
}

// silence stops a page's scripts and requests. It comes before the client's sessions leave, which would let go of the
// requests that they hold.
func (w wiper) silence(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, busyAfter, Deadline)
	defer cancel()
	steps := []step{
		allowScripts(false), {method: "Page.stopLoading"}, new(numbered).ask(), forgetNodes,
		// This drops the listeners, some of which would run at the navigation even with scripts off.
		{method: "Page.setDocumentContent", params: cdp.Params{"frameId": w.pageID, "html": ""}},
	}
	err := w.all(ctx, steps...)
	if envelope.IsRefusal(err) {
		// Chrome refuses to stop a page in which a navigation is committing. The later steps have waited for that.
		err = w.all(ctx, steps...)
	}
	return err
}

// clearSession removes the page's sessionStorage, while it is still at that origin.
func (w wiper) clearSession(ctx context.Context, origin string) error {
	if origin == "" {
		return nil
	}
	storage := cdp.Params{"storageKey": origin + "/", "isLocalStorage": false}
	return w.Call(ctx, "DOMStorage.clear", cdp.Params{"storageId": storage}, nil)
}

// blank takes a silenced page back to where it began. resized means that its window still needs place.
func (w wiper) blank(ctx context.Context, setFonts bool) (resized bool, err error) {
	var last window
	if err := w.all(ctx, last.ask(), step{method: "Page.navigate", params: cdp.Params{"url": "about:blank"}}); err != nil {
		return false, err
	}
	// That reply can come before the document takes over. These cannot.
	var document numbered
	var size evaluated
	measure := evaluate("name = '', "+sizeScript, &size)
	if err := w.all(ctx, allowScripts(true), measure, document.ask(), forgetNodes); err != nil {
		return false, err
	}
	if document.Root.NodeID != 1 {
		return false, Frame
	}
	if last.Bounds.isFilledBy(size) && last.Bounds == w.like.Bounds.sized(last.Bounds.Width, last.Bounds.Height) {
		resized = last.Bounds != w.like.Bounds
	} else if err := w.place(ctx, w.like.Bounds); err != nil {
		return false, err
	}
	if err := w.Call(ctx, "Page.resetNavigationHistory", nil, nil); err != nil || !setFonts {
		return resized, err
	}
	// Only this makes Chrome apply its own fonts anew. It has done so even if the new document has no picture yet.
	pixel := cdp.Params{"x": 0, "y": 0, "width": 1, "height": 1, "scale": 1}
	err = w.Call(ctx, "Page.captureScreenshot", cdp.Params{"captureBeyondViewport": true, "clip": pixel}, nil)
	if err != nil && err.Error() == "Unable to capture screenshot" {
		return resized, nil
	}
	return resized, err
}

// stopServiceWorkers comes before the storage is cleared, to which they could still write.
func (w wiper) stopServiceWorkers(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, busyAfter, Deadline)
	defer cancel()
	defer w.Post("ServiceWorker.disable", nil, nil)
	return w.all(ctx, step{method: "ServiceWorker.enable"}, step{method: "ServiceWorker.stopAllWorkers"})
}

// drain waits until no request is left that has outlived its page, and returns the route's count then. Beacons and
// keepalive requests queue in the browser, and each that the route refuses makes room for the next. So they are over
// when a request of the broker's own, which takes the same way, is the only one to be refused in its time.
func (w wiper) drain(ctx context.Context, route Route) (refused int, err error) {
	const attempts = 5 // after that, a new context is ready sooner
	probe := cdp.Params{
		"frameId": w.pageID, "url": "http://drain.invalid/",
		"options": cdp.Params{"disableCache": true, "includeCredentials": false},
	}
	for range attempts {
		before := route.Refused()
		if err := w.Call(ctx, "Network.loadNetworkResource", probe, nil); err != nil {
			return 0, err
		}
		if refused = route.Refused(); refused == before+1 {
			return refused, nil
		}
	}
	return 0, Requests
}

// clear wipes the context of a page that is blank, and is all that it has.
func (w wiper) clear(ctx context.Context, contextID string) error {
	// With an origin that is none, Chrome clears those of all, with their partitions and sessionStorage.
	err := w.all(ctx, step{method: "Storage.clearDataForOrigin", params: cdp.Params{"origin": "*", "storageTypes": "all"}},
		step{method: "Network.clearBrowserCache"},
		step{method: "Browser.resetPermissions", params: cdp.Params{"browserContextId": contextID}})
	if err != nil {
		return err
	}
	var left struct{ Cookies []json.RawMessage }
	err = w.Conn.Call(ctx, "", "Storage.getCookies", cdp.Params{"browserContextId": contextID}, &left)
	if len(left.Cookies) > 0 {
		return Check.because("a cookie is left")
	}
	return err
}

// verify returns an error unless the page looks like a new one. It also frees the last use's documents, which V8 would
// otherwise keep for dozens of tests. That is cheapest now, when little is alive.
func (w wiper) verify(ctx context.Context) error {
	var look evaluated
	var heap struct{ TotalSize, EmbedderHeapUsedSize, BackingStorageSize float64 }
	err := w.all(ctx, evaluate(lookScript, &look),
		// This fails while another session's locale is in effect. Asking Intl would cost each renderer a megabyte.
		step{method: "Emulation.setLocaleOverride"},
		// A profile ends with one plain collection. HeapProfiler.collectGarbage would also drop the compiled scripts.
		step{method: "HeapProfiler.startSampling", params: cdp.Params{"samplingInterval": 1 << 30}},
		step{method: "HeapProfiler.stopSampling"},
		step{"Runtime.getHeapUsage", cdp.Params{}, &heap})
	if err != nil {
		return err
	}
	if got, want := look.text(), w.like.look.text(); got != want || got == "" {
		return fmt.Errorf("%w: the page shows %s, and a new one %s", Check, got, want)
	}
	if heap.TotalSize+heap.EmbedderHeapUsedSize+heap.BackingStorageSize > maxHeap {
		return Worn
	}
	return nil
}
