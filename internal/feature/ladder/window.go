package ladder

import (
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// window is the size of a lease's new windows.
type window struct{ width, height int }

func (size window) use(ctx context.Context, l *pool.Lease) error {
	l.Scope.Use(scope.Hooks{PageParams: size.addTo})
	if !l.Browser.Version().IsShell() {
		return nil // a tab that a page opens shares that page's window
	}
	return l.Scope.Watch(ctx, size.fitOpenedTab)
}

// addTo asks for a new window, since full Chrome takes a size for nothing else.
func (size window) addTo(params *envelope.Object) {
	if params.Has("width") || params.Has("height") || params.Bool("hidden") {
		return
	}
	params.Set("width", size.width)
	params.Set("height", size.height)
	params.Set("newWindow", true)
}

// fitOpenedTab resizes a tab that a page opened. A popup, which has no toolbar, keeps the size that it asked for.
func (size window) fitOpenedTab(w *scope.Watch) {
	if !w.Target.IsPage() || w.Target.Opener == "" {
		return
	}
	w.Post("Runtime.evaluate", cdp.Params{"expression": "toolbar.visible"}, func(reply envelope.Message) {
		var toolbar struct{ Result struct{ Value bool } }
		if reply.Decode(&toolbar) == nil && toolbar.Result.Value {
			size.resize(w)
		}
	})
}

func (size window) resize(w *scope.Watch) {
	w.Post("Browser.getWindowForTarget", nil, func(reply envelope.Message) {
		var found struct{ WindowID int }
		if reply.Decode(&found) == nil {
			bounds := cdp.Params{"width": size.width, "height": size.height}
			w.Post("Browser.setWindowBounds", cdp.Params{"windowId": found.WindowID, "bounds": bounds}, nil)
		}
	})
}
