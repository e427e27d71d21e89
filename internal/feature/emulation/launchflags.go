package emulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// readFlags checks the launch flags, and puts what they ask into the request.
func (f *feature) readFlags(request *pool.Request) (launchflags.Launch, error) {
	launch, err := f.Policy.Classify(request.Options.LaunchFlags)
	if _, refused := errors.AsType[*launchflags.RefusedError](err); refused {
		return launch, refuse.NotAllowed.Errorf("%v", err)
	}
	switch {
	case err != nil:
		return launch, refuse.Invalid.Errorf("%v", err)
	case int64(launch.Width)*int64(launch.Height) > f.MaxPixels:
		return launch, refuse.Invalid.Errorf("--window-size=%d,%d is over the limit of %d pixels (--max-screenshot-pixels)",
			launch.Width, launch.Height, f.MaxPixels)
	case launch.Proxy != "" && request.Options.Borrow:
		return launch, refuse.Unsupported.Errorf("--proxy-server cannot apply to a borrowed lease, whose tabs use the " +
			"owner's network: leave it out, or do not --borrow")
	}
	if !slices.Equal(launch.Browser, f.standing) {
		request.Flags, request.FlagsOptional = launch.Browser, !launch.Special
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
	return launch, nil
}

func applyFlags(ctx context.Context, l *pool.Lease, launch launchflags.Launch) error {
	if launch.MapsHosts && (l.Options.Borrow || !l.Browser.Capabilities.Tunnel) {
		return refuse.Unsupported.Errorf("--host-resolver-rules needs a browser whose traffic goes through the " +
			"broker: leave it out, or use a launched browser, without --borrow")
	}
	if text := notice(l, launch); text != "" {
		l.Notice(text)
	}
	if launch.Proxy != "" {
		l.Scope.Use(scope.Hooks{ContextParams: func(params *envelope.Object) { addProxy(params, launch) }})
	}
	if launch.Width > 0 && !l.Options.Borrow {
		if err := (window{launch.Width, launch.Height}).use(ctx, l); err != nil {
			return err
		}
	}
	if !launch.IgnoreCertificateErrors {
		return nil
	}
	return l.Scope.Watch(ctx, func(w *scope.Watch) {
		w.Post("Security.setIgnoreCertificateErrors", cdp.Params{"ignore": true}, nil)
	})
}

// notice says which flags have no effect, if pages could tell.
func notice(l *pool.Lease, launch launchflags.Launch) string {
	switch {
	case !l.Browser.Launched() && len(launch.Browser)+len(launch.Withheld) > 0:
		return "the broker did not launch this browser, so your client's default launch flags do not apply: " +
			"scrollbars, hover and the timers of background pages may differ from a local run"
	case len(launch.Withheld) > 0 && !isShell(l): // the shell does not isolate sites in the first place
		return fmt.Sprintf("site isolation stays on, so cross-site frames are targets of their own: %s applies only if "+
			"the broker's operator allows it with --allow-browser-flag", strings.Join(launch.Withheld, " "))
	}
	return ""
}

// isShell tells the headless shell from full Chrome, which calls itself "Chrome" even when it is headless.
func isShell(l *pool.Lease) bool {
	return strings.HasPrefix(l.Browser.Version().Product, "HeadlessChrome/")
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
