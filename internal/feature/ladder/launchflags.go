package ladder

import (
	"cmp"
	"context"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// readFlags puts into the request what the flags ask of the lease's pages.
func (f *feature) readFlags(request *pool.Request, launch launchflags.Launch) error {
	switch {
	case int64(launch.Width)*int64(launch.Height) > f.MaxPixels:
		return refuse.Invalid.Errorf("--window-size=%d,%d is over the limit of %d pixels (--max-screenshot-pixels)",
			launch.Width, launch.Height, f.MaxPixels)
	case launch.Proxy != "" && request.Options.Borrow:
		return refuse.Unsupported.Errorf("--proxy-server cannot apply to a borrowed lease, whose tabs use the " +
			"owner's network: leave it out, or do not --borrow")
	}

	// A lease's options are defaults, over which its client's flags win.
	options := &request.Options.Context
	options.UserAgent = cmp.Or(launch.UserAgent, options.UserAgent)
	options.Locale, options.Languages = cmp.Or(launch.Locale, options.Locale), launch.Languages
	if launch.Width > 0 {
		options.Viewport = lease.Viewport{}
		if request.Options.Borrow { // the window is the owner's
			options.Viewport = lease.Viewport{Width: launch.Width, Height: launch.Height}
		}
	}
	return nil
}

func applyFlags(ctx context.Context, l *pool.Lease, launch launchflags.Launch) error {
	if launch.MapsHosts && (l.Options.Borrow || !l.Browser.Capabilities.Tunnel) {
		return refuse.Unsupported.Errorf("--host-resolver-rules needs a browser whose traffic goes through the " +
			"broker: leave it out, or use a launched browser, without --borrow")
	}
	if launch.Proxy != "" {
		l.Scope.Use(scope.Hooks{ContextParams: func(params *envelope.Object) { addProxy(params, launch) }})
	}
	if launch.Width > 0 && !l.Options.Borrow {
		if err := (window{launch.Width, launch.Height}).use(ctx, l); err != nil {
			return err
		}
	}
	if !launch.IgnoreCertificateErrors || l.Launch.Flags != nil {
		return nil
	}
	return l.Scope.Watch(ctx, func(w *scope.Watch) {
		w.Post("Security.setIgnoreCertificateErrors", cdp.Params{"ignore": true}, nil)
	})
}

// addProxy gives way to a proxy that the client sets for one context.
func addProxy(params *envelope.Object, launch launchflags.Launch) {
	if params.String("proxyServer") != "" {
		return
	}
	params.Set("proxyServer", launch.Proxy)
	if launch.ProxyBypass != "" {
		params.Set("proxyBypassList", launch.ProxyBypass)
	}
}
