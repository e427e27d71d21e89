package scope

import (
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// policy says what happens to a command on each kind of session. Tabs, frames and workers count as pages.
type policy struct {
	page, browser []Rule // nil refuses it there
	fallback      Rule   // runs last, unless a feature serves the command
}

func onPage(rules ...Rule) policy    { return policy{page: append([]Rule{}, rules...)} }
func onBrowser(rules ...Rule) policy { return policy{browser: append([]Rule{}, rules...)} }
func anywhere(rules ...Rule) policy {
	return policy{page: onPage(rules...).page, browser: onBrowser(rules...).browser}
}

func (p policy) orFeature(fallback Rule) policy {
	p.fallback = fallback
	return p
}

var (
	local       = onPage()              // it stays within its page or its context
	profileWide = onPage(sparesOwner)   // it stays within its context, which a borrowed lease shares
	processWide = anywhere(exclusive)   // it is one for the whole browser
	never       = anywhere(neverLeased) // it reaches the host, or goes around the scope
)

// policies is the table of what a lease may ask. A whole method wins over "Domain.*", and what is not listed is
// refused. A test compares it with the browser's own list.
var policies = map[string]policy{
	"Accessibility.*":        local,
	"Ads.*":                  local,
	"Animation.*":            local,
	"Audits.*":               local,
	"Autofill.*":             local,
	"BackgroundService.*":    profileWide,
	"BluetoothEmulation.*":   processWide,
	"CSS.*":                  local,
	"Cast.*":                 never,
	"Console.*":              local,
	"CrashReportContext.*":   local,
	"DOMDebugger.*":          local,
	"DOMSnapshot.*":          local,
	"Debugger.*":             local,
	"DeviceAccess.*":         never,
	"DeviceOrientation.*":    local,
	"DigitalCredentials.*":   local,
	"EventBreakpoints.*":     local,
	"FileSystem.*":           local,
	"FindInPage.*":           local,
	"HeadlessExperimental.*": local,
	"HeapProfiler.*":         local,
	"IO.*":                   anywhere(), // a handle is valid only on the target that made it
	"Inspector.*":            local,
	"LayerTree.*":            local,
	"Log.*":                  local,
	"Media.*":                local,
	"Overlay.*":              local,
	"PWA.*":                  never,
	"Performance.*":          local,
	"PerformanceTimeline.*":  local,
	"Preload.*":              local,
	"Profiler.*":             local,
	"Schema.*":               local,
	"ServiceWorker.*":        profileWide,
	"SmartCardEmulation.*":   local,
	"Tethering.*":            never,
	"Tracing.*":              anywhere().orFeature(tracing),
	"WebAudio.*":             local,
	"WebAuthn.*":             local,
	"WebMCP.*":               local,

	"Browser.addMockCamera":                       processWide,
	"Browser.addPrivacySandboxEnrollmentOverride": processWide,
	"Browser.cancelDownload":                      anywhere(cancelDownload),
	"Browser.close":                               anywhere(release),
	"Browser.crash":                               processWide,
	"Browser.crashGpuProcess":                     processWide,
	"Browser.executeBrowserCommand":               never,
	"Browser.getBrowserCommandLine":               anywhere(commandLine),
	"Browser.getGlobalPrivacyControl":             anywhere(),
	"Browser.getHistogram":                        processWide,
	"Browser.getHistograms":                       processWide,
	"Browser.getVersion":                          anywhere(),
	"Browser.getWindowBounds":                     anywhere(ownWindow),
	"Browser.getWindowForTarget":                  anywhere(getWindowForTarget),
	"Browser.grantPermissions":                    anywhere(inOwnContext, sparesOwner, grantPermissions),
	"Browser.resetPermissions":                    anywhere(inOwnContext, sparesOwner),
	"Browser.setContentsSize":                     anywhere(ownWindow, sized, sparesOwner),
	"Browser.setDockTile":                         processWide,
	"Browser.setDownloadBehavior":                 anywhere(setDownloadBehavior),
	"Browser.setGlobalPrivacyControl":             processWide,
	"Browser.setPermission":                       anywhere(inOwnContext, sparesOwner, setPermission),
	"Browser.setWindowBounds":                     anywhere(ownWindow, setWindowBounds, withoutEffectOnOwner),

	"CacheStorage.*":           local,
	"CacheStorage.deleteCache": profileWide,
	"CacheStorage.deleteEntry": profileWide,

	"DOM.*":                 local,
	"DOM.setFileInputFiles": local.orFeature(noUpload),

	"DOMStorage.*":                    local,
	"DOMStorage.clear":                profileWide,
	"DOMStorage.removeDOMStorageItem": profileWide,
	"DOMStorage.setDOMStorageItem":    profileWide,

	"Emulation.*":                        local,
	"Emulation.addScreen":                processWide,
	"Emulation.getScreenInfos":           anywhere(),
	"Emulation.removeScreen":             processWide,
	"Emulation.setDeviceMetricsOverride": onPage(setDeviceMetrics),
	"Emulation.setPrimaryScreen":         processWide,
	"Emulation.setVisibleSize":           onPage(sized),
	"Emulation.updateScreen":             processWide,

	"Extensions.*":            processWide,
	"Extensions.loadUnpacked": onBrowser(exclusive).orFeature(neverLeased),

	"FedCm.*":             local,
	"FedCm.resetCooldown": profileWide,

	"Fetch.*":               anywhere().orFeature(pageOrExclusive),
	"Fetch.continueRequest": anywhere(toWeb).orFeature(pageOrExclusive),

	"IndexedDB.*":                        local,
	"IndexedDB.clearObjectStore":         profileWide,
	"IndexedDB.deleteDatabase":           profileWide,
	"IndexedDB.deleteObjectStoreEntries": profileWide,

	"Input.*":                 local,
	"Input.dispatchDragEvent": onPage(safeDrop).orFeature(noUpload),
	"Input.dispatchKeyEvent":  onPage(pageKeysOnly, noPaste),

	"Memory.*":              processWide,
	"Memory.getDOMCounters": local,

	"Network.*":                        local,
	"Network.clearBrowserCache":        profileWide,
	"Network.clearBrowserCookies":      profileWide,
	"Network.configureDurableMessages": local.orFeature(configureDurableMessages),
	"Network.deleteCookies":            profileWide,
	"Network.deleteDeviceBoundSession": profileWide,
	"Network.enable":                   local.orFeature(enableNetwork),
	"Network.getResponseBody":          local.orFeature(getResponseBody),
	"Network.loadNetworkResource":      onPage(toWeb),
	"Network.setCookie":                profileWide,
	"Network.setCookies":               profileWide,

	"Page.*":                                local,
	"Page.addScriptToEvaluateOnNewDocument": onPage(inWorld("worldName")),
	"Page.bringToFront":                     onPage(withoutEffectOnOwner),
	"Page.captureScreenshot":                onPage(captureScreenshot, captureInBackground),
	"Page.close":                            onPage(closePage),
	"Page.crash":                            profileWide, // a borrowed tab may share its process with the owner's
	"Page.createIsolatedWorld":              onPage(inWorld("worldName")),
	"Page.deleteCookie":                     profileWide,
	"Page.disable":                          onPage(noteListener),
	"Page.enable":                           onPage(noteListener),
	"Page.navigate":                         onPage(toPage),
	"Page.setDeviceMetricsOverride":         onPage(setDeviceMetrics),
	"Page.setDownloadBehavior":              onPage(sparesOwner, setDownloadBehavior),

	"Runtime.*":                       local,
	"Runtime.addBinding":              onPage(inWorld("executionContextName")),
	"Runtime.runIfWaitingForDebugger": anywhere(resume),

	"Security.disable":                      anywhere(),
	"Security.enable":                       anywhere(),
	"Security.handleCertificateError":       anywhere().orFeature(pageOrExclusive),
	"Security.setIgnoreCertificateErrors":   anywhere().orFeature(pageOrExclusive),
	"Security.setOverrideCertificateErrors": anywhere().orFeature(pageOrExclusive),

	"Storage.clearCookies":                              anywhere(inOwnContext, sparesOwner),
	"Storage.clearDataForOrigin":                        profileWide,
	"Storage.clearDataForStorageKey":                    profileWide,
	"Storage.clearPrivateVerificationTokens":            profileWide,
	"Storage.clearTrustTokens":                          profileWide,
	"Storage.deletePrivateVerificationToken":            profileWide,
	"Storage.deleteStorageBucket":                       profileWide,
	"Storage.getCookies":                                anywhere(inOwnContext),
	"Storage.getPrivateVerificationTokens":              local,
	"Storage.getPrivateVerificationTokensIssuerConfigs": local,
	"Storage.getStorageKey":                             local,
	"Storage.getStorageKeyForFrame":                     local,
	"Storage.getTrustTokens":                            local,
	"Storage.getUsageAndQuota":                          local,
	"Storage.overrideQuotaForOrigin":                    profileWide,
	"Storage.runBounceTrackingMitigations":              profileWide,
	"Storage.setCookies":                                anywhere(inOwnContext, sparesOwner),
	"Storage.setPrivateVerificationTokensTracking":      local,
	"Storage.setStorageBucketTracking":                  local,
	"Storage.trackCacheStorageForOrigin":                local,
	"Storage.trackCacheStorageForStorageKey":            local,
	"Storage.trackIndexedDBForOrigin":                   local,
	"Storage.trackIndexedDBForStorageKey":               local,
	"Storage.untrackCacheStorageForOrigin":              local,
	"Storage.untrackCacheStorageForStorageKey":          local,
	"Storage.untrackIndexedDBForOrigin":                 local,
	"Storage.untrackIndexedDBForStorageKey":             local,

	"SystemInfo.getFeatureState": anywhere(),
	"SystemInfo.getInfo":         anywhere(withoutCommandLine),
	"SystemInfo.getProcessInfo":  processWide,

	"Target.activateTarget":         anywhere(ownTarget, withoutEffectOnOwner),
	"Target.attachToBrowserTarget":  onBrowser(roomForSession),
	"Target.attachToTarget":         anywhere(attachToTarget),
	"Target.autoAttachRelated":      onBrowser(ownTarget),
	"Target.closeTarget":            anywhere(closeTarget),
	"Target.createBrowserContext":   anywhere(createBrowserContext),
	"Target.createTarget":           anywhere(toPage, sized, createTarget),
	"Target.detachFromTarget":       anywhere(detachFromTarget),
	"Target.disposeBrowserContext":  anywhere(disposeBrowserContext),
	"Target.exposeDevToolsProtocol": onBrowser(ownPage).orFeature(neverLeased),
	"Target.getBrowserContexts":     anywhere(getBrowserContexts),
	"Target.getDevToolsTarget":      never,
	"Target.getTargetInfo":          anywhere(getTargetInfo),
	"Target.getTargets":             anywhere(getTargets),
	"Target.openDevTools":           never,
	"Target.sendMessageToTarget":    anywhere(func(*Command) error { return errNotFlat }),
	"Target.setAutoAttach":          anywhere(setAutoAttach),
	"Target.setDiscoverTargets":     anywhere(setDiscoverTargets),
	"Target.setRemoteLocations":     never,
}

func policyFor(method string) (policy, bool) {
	if p, ok := policies[method]; ok {
		return p, true
	}
	p, ok := policies[method[:strings.IndexByte(method, '.')+1]+"*"]
	return p, ok
}

// rulesFor returns the policy's rules for a command, then those that observe it, and then those that serve it.
func (s *Scope) rulesFor(c *Command) ([]Rule, error) {
	p, _ := policyFor(c.Method)
	rules := p.page
	if c.OnBrowser() {
		rules = p.browser
	}
	if rules == nil {
		return nil, envelope.Errorf(envelope.CodeNoMethod, "'%.100s' wasn't found", c.Method)
	}
	rules = slices.Clip(rules)
	var serving []Rule
	for i := range s.hooks {
		if rule := s.hooks[i].Observe[c.Method]; rule != nil {
			rules = append(rules, rule)
		}
		if rule := s.hooks[i].Serve[c.Method]; rule != nil {
			serving = append(serving, rule)
		}
	}
	if serving == nil && p.fallback != nil {
		return append(rules, p.fallback), nil
	}
	return append(rules, serving...), nil
}
