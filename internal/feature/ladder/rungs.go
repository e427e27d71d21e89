package ladder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/internal/sys/localzone"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
	"github.com/browserbroker/browserbroker/internal/wire/caveat"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

// climb puts a request on the lowest rung that gives the result of a local launch. The notices say what is left out.
func (f *feature) climb(request *pool.Request) (launch launchflags.Launch, notices []string, err error) {
	options, policy := &request.Options, f.Policy(request.Tenant)
	if request.CanLaunch {
		request.Launch.Build = builds.Choose(f.Launcher.Builds(), options.BrowserKind, options.Browser)
	}
	policy.Unconfined = !request.CanLaunch || !f.Launcher.Confines(request.Launch.Build)
	launch, err = policy.Classify(options.LaunchFlags)
	if _, refused := errors.AsType[*launchflags.RefusedError](err); refused {
		return launch, nil, refuse.NotAllowed.Errorf("%v", err)
	} else if err != nil {
		return launch, nil, refuse.Invalid.Errorf("%v", err)
	}
	own := launch.Own
	if options.ProfileFolder != "" {
		own = append(own, "a profile folder")
	}
	if err := checkOwn(request, policy, launch, strings.Join(own, ", ")); err != nil {
		return launch, nil, err
	}
	if policy.Unconfined && len(launch.Unknown) > 0 {
		const subject = "only a confined browser that the broker launches takes flags that it does not know, so these"
		notices = append(notices, caveat.LeftOut(subject, strings.Join(launch.Unknown, " ")))
	}
	if len(launch.LeftOut) > 0 {
		notices = append(notices, caveat.LeftOut("these flags might reach the broker's host, so they",
			strings.Join(launch.LeftOut, " ")+". Do without them"+launchflags.OrAllow(launch.LeftOut)))
	}
	if !request.CanLaunch {
		return launch, append(notices, f.notLaunched(options, launch)...), nil
	}
	if i := slices.Index(launch.Browser, launchflags.FileAccess); i >= 0 && !f.HostFiles {
		launch.Browser[i] = launchflags.FileAccessInBlink
	}
	if options.Language != "" && options.Language != localzone.Language() {
		request.Launch.Language = localzone.LanguageIn(options.Language)
	}
	if !slices.Equal(launch.Browser, f.standing) {
		request.Launch.Flags, request.Launch.Allowed = launch.Browser, policy.Allowed
	}
	if len(own) > 0 && options.Reuse != "" {
		notices = append(notices, "--reuse does not apply to a launch that needs a browser of its own")
		options.Reuse = ""
	}
	options.Exclusive = options.Exclusive || len(own) > 0
	request.NeedsHome = options.ProfileFolder != "" || len(launch.Files) > 0 || launch.Extensions
	request.Launch.MustConfine = len(own) > 0 && !policy.Unconfined
	request.Files = launch.Files
	return launch, notices, nil
}

// checkOwn refuses a browser of the lease's own where there can be none. needs names what asks for one.
func checkOwn(request *pool.Request, policy launchflags.Policy, launch launchflags.Launch, needs string) error {
	switch {
	case policy.NoOwnBrowser && (needs != "" || request.Options.Exclusive):
		return refuse.NotAllowed.Errorf("%s needs a browser of the lease's own, and the broker's tokens file says "+
			"`own-browser: false` for the tenant %s", cmp.Or(needs, "--exclusive"), request.Tenant)
	case needs != "" && request.Options.Borrow:
		return refuse.Unsupported.Errorf("%s needs a browser of the lease's own: leave it out, or do not --borrow", needs)
	case needs != "" && !request.CanLaunch:
		return refuse.Unsupported.Errorf("%s needs a browser of the lease's own, and this broker only attaches, or "+
			"has no room for one: start it with --browsers 1, and a --max-browsers above that", needs)
	case launch.Extensions && policy.Unconfined:
		return refuse.Unsupported.Errorf("an extension could read the broker's disk, since its browsers are not confined: " +
			"use a broker on Linux, with Landlock")
	}
	return nil
}

// notLaunched says which flags have no effect on a browser that is there already, if pages could tell.
func (f *feature) notLaunched(options *lease.Options, launch launchflags.Launch) (notices []string) {
	served := func(flag string) bool { return flag == launchflags.IgnoreCertificates }
	if special := strings.Join(slices.DeleteFunc(slices.Clone(launch.Special), served), " "); special != "" {
		notices = append(notices, caveat.LeftOut("the broker launches no browser for this lease, so these flags", special))
	}
	if len(launch.Browser) > 0 && (f.Launcher == nil || options.Borrow) {
		const subject = "the broker did not launch this browser, so your client's default launch flags"
		notices = append(notices,
			caveat.LeftOut(subject, "scrollbars, hover and the timers of background pages may differ from a local run"))
	}
	return notices
}

// otherBuild says if the lease has another browser than it asked for.
func (f *feature) otherBuild(l *pool.Lease) []string {
	kind, pin, product := l.Options.BrowserKind, l.Options.Browser, l.Browser.Version().Product
	var build builds.Build
	if l.Browser.Launched() {
		build = f.Launcher.Builds()[l.Launch.Build]
	}
	var missing string
	switch {
	case pin != "" && pin != build.Name && pin != strconv.Itoa(builds.Major(product)):
		missing = "build " + pin
	case kind == "" || pin == build.Name && pin != "" || l.Options.Borrow:
	case kind == builds.Shell && !l.Browser.Version().IsShell():
		missing = "headless shell"
	case kind != builds.Shell && l.Browser.Version().IsShell():
		missing = "full browser"
	case kind == builds.Edge && !strings.Contains(product, "Edg"):
		missing = "Edge"
	}
	if missing == "" {
		return nil
	}
	return []string{fmt.Sprintf("the broker has no %s to give, so %s serves the launch", missing, product)}
}
