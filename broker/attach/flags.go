package attach

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/internal/wire/hostpattern"
	"github.com/browserbroker/browserbroker/internal/wire/launchflags"
)

// baseFlags are given to every launched browser. Pages cannot tell that they are there.
var baseFlags = []string{
	"--headless",
	"--remote-debugging-pipe",
	"--no-startup-window",
	"--disable-dev-shm-usage", // A container's /dev/shm is too small.
	"--disable-features=DestroyProfileOnBrowserClose",

	// Nothing asks for a person or their keyring.
	"--disable-search-engine-choice-screen",
	"--no-default-browser-check",
	"--no-first-run",
	"--no-service-autorun",
	"--password-store=basic",
	"--use-mock-keychain",

	// No traffic or work of the browser's own.
	"--disable-background-networking",
	"--disable-breakpad",
	"--disable-component-update",
	"--disable-edgeupdater",
	"--disable-features=AimEnabled,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch",
	"--disable-features=msEdgeUpdateLaunchServicesPreferredVersion,msForceBrowserSignIn",
	"--disable-stack-profiler",
	"--disable-sync",
	"--disable-updater-scheduler",
	"--enable-features=SkipListAccountsWithoutGaiaCookies",
	"--metrics-recording-only",
	"--optimization-guide-performance-class=8",

	// One lease's page that crashes the GPU process must not take WebGL from the others for good.
	"--disable-domain-blocking-for-3d-apis",
	"--disable-gpu-process-crash-limit",

	// The broker's sessions turn prerendering off. Chrome would then prefetch, and Puppeteer would wait for ever.
	"--disable-features=Prerender2FallbackPrefetchSpecRules",

	// Full Chromium would build these parts of its interface for every context.
	"--disable-component-extensions-with-background-pages",
	"--disable-default-apps",
	"--disable-extensions",
	"--disable-features=InitialWebUI,LensOverlay,PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
	"--disable-features=WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,WebUIReloadButton",
}

// forSharing sets a headless shell up for many leases. descriptors is its limit on open files.
func forSharing(descriptors uint64) []string {
	// Each thread of each renderer would hoard freed memory.
	flags := []string{ForRecycling, "--disable-features=PartitionAllocLargeThreadCacheSize"}
	// This saves a process and its messages. Only on Linux has that process no sandbox to lose. Under a low limit, pages'
	// sockets would take the descriptors without which the browser dies.
	if runtime.GOOS == "linux" && descriptors >= 8192 {
		flags = append(flags, "--enable-features=NetworkServiceInProcess2")
	}
	return flags
}

// ForRecycling sets V8 up for a renderer that runs many short tests. It changes when work is done, and no result.
var ForRecycling = "--js-flags=" + strings.Join([]string{
	// The space for young objects would stay at its largest.
	"--max-semi-space-size=4",
	// A script that is parsed while it loads is parsed even if the last test has compiled it.
	"--no-script-streaming",
	// Optimised code goes with its document, so it pays only for what runs long. V8 would also optimise at once what it
	// did the last time.
	"--invocation-count-for-maglev=4000", "--invocation-count-for-turbofan=30000", "--no-profile-guided-optimization",
}, ",")

// checkFlags refuses what would take the browser or its profile out of the broker's hands.
func checkFlags(flags []string) error {
	for _, flag := range flags {
		name, _, _ := strings.Cut(flag, "=")
		switch {
		case !strings.HasPrefix(name, "--") || name == "--" || strings.ContainsAny(name, " \t"):
			return fmt.Errorf("browser flag %q is not of the form --name or --name=value", flag)
		case name == "--user-data-dir":
			return fmt.Errorf("browser flag %q is not allowed: a launched browser has a temporary profile; "+
				"to use your own, start the browser yourself and use --attach", flag)
		case name == "--remote-debugging-pipe":
			return fmt.Errorf("browser flag %q is not allowed: the broker sets up the pipe itself", flag)
		}
	}
	return nil
}

// mergeFlags joins each repeated list flag into one. Where flags disagree, the later wins.
func mergeFlags(flags []string) []string {
	var merged []string
	lists := map[string][]string{}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		opposite, isList := launchflags.Lists[name]
		if name == hostpattern.MappingFlag {
			continue // the broker resolves names and applies it, and Chrome would apply it to the broker's address
		} else if !isList {
			if name == "--load-extension" {
				merged = slices.DeleteFunc(merged, func(f string) bool { return f == "--disable-extensions" })
			}
			merged = append(merged, flag)
			continue
		}
		for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
			same := func(other string) bool { return itemName(other) == itemName(item) }
			lists[opposite] = slices.DeleteFunc(lists[opposite], same)
			lists[name] = append(slices.DeleteFunc(lists[name], same), item)
		}
	}
	plain := len(merged)
	for name, items := range lists {
		if len(items) > 0 {
			merged = append(merged, name+"="+strings.Join(items, ","))
		}
	}
	slices.Sort(merged[plain:])
	return merged
}

// itemName drops a setting's value, or a feature's trial and parameters.
func itemName(item string) string {
	if end := strings.IndexAny(item, "=<:"); end >= 0 {
		item = item[:end]
	}
	return strings.TrimSpace(item)
}
