package scope

import (
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// policy says what happens to a command on each kind of session. Tabs, frames and workers count as pages.
type policy struct {
	page, browser []Rule // nil refuses it there
	fallback      Rule   // runs last, unless a feature serves the command

	// A command that lacks one of these, and should have it, only costs time.
	effect    recycle.Effect // what it leaves in its context; nil keeps that from being recycled
	blind     bool           // clients set a new page up with it, and it neither acts in the page nor tells its size
	stateless bool           // it leaves nothing on a browser session, apart from the sessions that it attaches
}

func onPage(rules ...Rule) policy    { return policy{page: append([]Rule{}, rules...)} }
func onBrowser(rules ...Rule) policy { return policy{browser: append([]Rule{}, rules...)} }
func anywhere(rules ...Rule) policy {
	return policy{page: onPage(rules...).page, browser: onBrowser(rules...).browser}
}

func permitting(grant Rule) policy {
	return anywhere(inOwnContext, sparesOwner, grant).leaves(recycle.Permission)
}

func (p policy) orFeature(fallback Rule) policy {
	p.fallback = fallback
	return p
}

func (p policy) leaves(effect recycle.Effect) policy {
	p.effect = effect
	return p
}

// wiped is for a command whose effect ends with its session or its document, or is removed by a wipe.
func (p policy) wiped() policy { return p.leaves(recycle.Nothing) }

// setUp is for one that is wiped and blind.
func (p policy) setUp() policy {
	p.blind = true
	return p.wiped()
}

// passing is for one that is wiped, blind and stateless.
func (p policy) passing() policy {
	p.stateless = true
	return p.setUp()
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
	"Accessibility.*":        local.wiped(),
	"Ads.*":                  local,
	"Animation.*":            local,
	"Autofill.*":             local,
	"BackgroundService.*":    profileWide,
	"BluetoothEmulation.*":   processWide,
	"CSS.*":                  local.wiped(),
	"Cast.*":                 never,
	"Console.*":              local,
	"CrashReportContext.*":   local,
	"DOMSnapshot.*":          local.wiped(),
	"Debugger.*":             local,
	"DeviceAccess.*":         never,
	"DeviceOrientation.*":    local,
	"DigitalCredentials.*":   local,
	"EventBreakpoints.*":     local,
	"FileSystem.*":           local,
	"FindInPage.*":           local,
	"HeadlessExperimental.*": local,
	"HeapProfiler.*":         local,
	"IO.*":                   anywhere().wiped(), // a handle is valid only on the target that made it
	"Inspector.*":            local.setUp(),
	"LayerTree.*":            local,
	"Log.*":                  local.setUp(),
	"Media.*":                local,
	"Overlay.*":              local,
	"PWA.*":                  never,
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

	"Audits.*":       local,
	"Audits.disable": local.wiped(),
	"Audits.enable":  local.setUp(),

	"Browser.addMockCamera":                       processWide,
	"Browser.addPrivacySandboxEnrollmentOverride": processWide,
	"Browser.cancelDownload":                      anywhere(cancelDownload).passing(),
	"Browser.close":                               anywhere(release),
	"Browser.crash":                               processWide,
	"Browser.crashGpuProcess":                     processWide,
	"Browser.executeBrowserCommand":               never,
	"Browser.getBrowserCommandLine":               anywhere(commandLine),
	"Browser.getGlobalPrivacyControl":             anywhere(),
	"Browser.getHistogram":                        processWide,
	"Browser.getHistograms":                       processWide,
	"Browser.getVersion":                          anywhere().passing(),
	"Browser.getWindowBounds":                     anywhere(ownWindow).passing(),
	"Browser.getWindowForTarget":                  anywhere(getWindowForTarget).passing(),
	"Browser.grantPermissions":                    permitting(grantPermissions),
	"Browser.resetPermissions":                    anywhere(inOwnContext, sparesOwner).setUp(),
	"Browser.setContentsSize":                     anywhere(ownWindow, sized, sparesOwner).passing(),
	"Browser.setDockTile":                         processWide,
	"Browser.setDownloadBehavior":                 anywhere(setDownloadBehavior).setUp(),
	"Browser.setGlobalPrivacyControl":             processWide,
	"Browser.setPermission":                       permitting(setPermission),
	"Browser.setWindowBounds":                     anywhere(ownWindow, setWindowBounds, withoutEffectOnOwner).passing(),

	"CacheStorage.*":           local,
	"CacheStorage.deleteCache": profileWide,
	"CacheStorage.deleteEntry": profileWide,

	"DOM.*":                 local.wiped(),
	"DOM.setFileInputFiles": local.orFeature(noUpload).wiped(),

	"DOMDebugger.*":                 local,
	"DOMDebugger.getEventListeners": local.wiped(),

	"DOMStorage.*":                    local,
	"DOMStorage.clear":                profileWide,
	"DOMStorage.removeDOMStorageItem": profileWide,
	"DOMStorage.setDOMStorageItem":    profileWide,

	"Emulation.*":                                 local,
	"Emulation.addScreen":                         processWide,
	"Emulation.clearDeviceMetricsOverride":        local.wiped(),
	"Emulation.clearGeolocationOverride":          local.wiped(),
	"Emulation.getScreenInfos":                    anywhere(),
	"Emulation.removeScreen":                      processWide,
	"Emulation.setDefaultBackgroundColorOverride": local.wiped(),
	"Emulation.setDeviceMetricsOverride":          onPage(setDeviceMetrics).wiped(),
	"Emulation.setEmulatedMedia":                  local.wiped(),
	"Emulation.setFocusEmulationEnabled":          local.setUp(),
	"Emulation.setGeolocationOverride":            local.wiped(),
	"Emulation.setLocaleOverride":                 local.wiped(),
	"Emulation.setPrimaryScreen":                  processWide,
	"Emulation.setScriptExecutionDisabled":        local.wiped(),
	"Emulation.setTimezoneOverride":               local.wiped(),
	"Emulation.setTouchEmulationEnabled":          local.wiped(),
	"Emulation.setUserAgentOverride":              local.wiped(),
	"Emulation.setVisibleSize":                    onPage(sized),
	"Emulation.updateScreen":                      processWide,

	"Extensions.*":            processWide,
	"Extensions.loadUnpacked": onBrowser(exclusive).orFeature(neverLeased),

	"FedCm.*":             local,
	"FedCm.resetCooldown": profileWide,

	"Fetch.*":                anywhere().orFeature(pageOrExclusive).wiped(),
	"Fetch.continueRequest":  anywhere(toWeb).orFeature(pageOrExclusive).wiped(),
	"Fetch.continueWithAuth": anywhere().orFeature(pageOrExclusive).leaves(recycle.Login),
	"Fetch.enable":           anywhere().orFeature(pageOrExclusive).setUp(),

	"IndexedDB.*":                        local,
	"IndexedDB.clearObjectStore":         profileWide,
	"IndexedDB.deleteDatabase":           profileWide,
	"IndexedDB.deleteObjectStoreEntries": profileWide,

	"Input.*":                  local,
	"Input.dispatchDragEvent":  onPage(safeDrop).orFeature(noUpload),
	"Input.dispatchKeyEvent":   onPage(pageKeysOnly, noPaste).wiped(),
	"Input.dispatchMouseEvent": local.leaves(recycle.Mouse),
	"Input.dispatchTouchEvent": local.leaves(recycle.Touch),
	"Input.setInterceptDrags":  local.wiped(),
	"Input.insertText":         local.wiped(),

	"Memory.*":              processWide,
	"Memory.getDOMCounters": local,

	"Network.*":                        local,
	"Network.clearBrowserCache":        profileWide.wiped(),
	"Network.clearBrowserCookies":      profileWide.wiped(),
	"Network.configureDurableMessages": local.orFeature(configureDurableMessages).setUp(),
	"Network.deleteCookies":            profileWide.wiped(),
	"Network.deleteDeviceBoundSession": profileWide,
	"Network.disable":                  onPage(noteNetworkListener).setUp(),
	"Network.enable":                   onPage(noteNetworkListener).orFeature(enableNetwork).setUp(),
	"Network.getAllCookies":            local.wiped(),
	"Network.getCookies":               local.wiped(),
	"Network.getRequestPostData":       local.wiped(),
	"Network.getResponseBody":          local.orFeature(getResponseBody).wiped(),
	"Network.loadNetworkResource":      onPage(toWeb),
	"Network.setBlockedURLs":           local.setUp(),
	"Network.setBypassServiceWorker":   local.setUp(),
	"Network.setCacheDisabled":         local.setUp(),
	"Network.setCookie":                profileWide.wiped(),
	"Network.setCookies":               profileWide.wiped(),
	"Network.setExtraHTTPHeaders":      local.setUp(),
	"Network.setUserAgentOverride":     local.setUp(),

	"Page.*":                                   local,
	"Page.addScriptToEvaluateOnNewDocument":    onPage(inWorld("worldName")).setUp(),
	"Page.bringToFront":                        onPage(withoutEffectOnOwner).wiped(),
	"Page.captureScreenshot":                   onPage(captureScreenshot, captureInBackground).wiped(),
	"Page.close":                               onPage(closePage).wiped(),
	"Page.crash":                               profileWide, // a borrowed tab may share its process with the owner's
	"Page.createIsolatedWorld":                 onPage(inWorld("worldName")).setUp().leaves(recycle.NewWorld),
	"Page.deleteCookie":                        profileWide,
	"Page.disable":                             onPage(noteListener).wiped(),
	"Page.enable":                              onPage(noteListener).setUp(),
	"Page.getFrameTree":                        local.setUp(),
	"Page.getLayoutMetrics":                    local.wiped(),
	"Page.getNavigationHistory":                local.wiped(),
	"Page.getResourceContent":                  local.wiped(),
	"Page.getResourceTree":                     local.wiped(),
	"Page.handleJavaScriptDialog":              local.wiped(),
	"Page.navigate":                            onPage(toPage).leaves(recycle.Navigation),
	"Page.navigateToHistoryEntry":              local.wiped(),
	"Page.reload":                              local.wiped(),
	"Page.removeScriptToEvaluateOnNewDocument": local.wiped(),
	"Page.resetNavigationHistory":              local.wiped(),
	"Page.screencastFrameAck":                  local.wiped(),
	"Page.setBypassCSP":                        local.setUp(),
	"Page.setDeviceMetricsOverride":            onPage(setDeviceMetrics),
	"Page.setDocumentContent":                  local.wiped(),
	"Page.setDownloadBehavior":                 onPage(sparesOwner, setDownloadBehavior),
	"Page.setFontFamilies":                     local.leaves(recycle.Fonts),
	"Page.setInterceptFileChooserDialog":       local.setUp(),
	"Page.setLifecycleEventsEnabled":           local.setUp(),
	"Page.startScreencast":                     local.wiped(),
	"Page.stopLoading":                         local.wiped(),
	"Page.stopScreencast":                      local.wiped(),

	"Performance.*":          local,
	"Performance.disable":    local.wiped(),
	"Performance.enable":     local.setUp(),
	"Performance.getMetrics": local.wiped(),

	"Runtime.*":                               local.wiped(),
	"Runtime.addBinding":                      onPage(inWorld("executionContextName")).setUp(),
	"Runtime.enable":                          local.setUp(),
	"Runtime.runIfWaitingForDebugger":         anywhere(resume).leaves(recycle.EndOfSetUp),
	"Runtime.setCustomObjectFormatterEnabled": local,
	"Runtime.setMaxCallStackSizeToCapture":    local,
	"Runtime.terminateExecution":              local,

	"Security.disable":                      anywhere().setUp(),
	"Security.enable":                       anywhere().setUp(),
	"Security.handleCertificateError":       anywhere().orFeature(pageOrExclusive),
	"Security.setIgnoreCertificateErrors":   anywhere().orFeature(pageOrExclusive).setUp(),
	"Security.setOverrideCertificateErrors": anywhere().orFeature(pageOrExclusive),

	"Storage.clearCookies":                              anywhere(inOwnContext, sparesOwner).passing(),
	"Storage.clearDataForOrigin":                        profileWide.wiped(),
	"Storage.clearDataForStorageKey":                    profileWide,
	"Storage.clearPrivateVerificationTokens":            profileWide,
	"Storage.clearTrustTokens":                          profileWide,
	"Storage.deletePrivateVerificationToken":            profileWide,
	"Storage.deleteStorageBucket":                       profileWide,
	"Storage.getCookies":                                anywhere(inOwnContext).passing(),
	"Storage.getPrivateVerificationTokens":              local,
	"Storage.getPrivateVerificationTokensIssuerConfigs": local,
	"Storage.getStorageKey":                             local,
	"Storage.getStorageKeyForFrame":                     local,
	"Storage.getTrustTokens":                            local,
	"Storage.getUsageAndQuota":                          local,
	"Storage.overrideQuotaForOrigin":                    profileWide,
	"Storage.runBounceTrackingMitigations":              profileWide,
	"Storage.setCookies":                                anywhere(inOwnContext, sparesOwner).passing(),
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

	"Target.activateTarget":         anywhere(ownTarget, withoutEffectOnOwner).passing(),
	"Target.attachToBrowserTarget":  onBrowser(roomForSession).passing(),
	"Target.attachToTarget":         anywhere(attachToTarget).passing(),
	"Target.autoAttachRelated":      onBrowser(ownTarget).setUp(),
	"Target.closeTarget":            anywhere(closeTarget).passing(),
	"Target.createBrowserContext":   anywhere(createBrowserContext).setUp(),
	"Target.createTarget":           anywhere(toPage, sized, createTarget).leaves(recycle.Navigation),
	"Target.detachFromTarget":       anywhere(detachFromTarget).passing(),
	"Target.disposeBrowserContext":  anywhere(disposeBrowserContext).setUp(),
	"Target.exposeDevToolsProtocol": onBrowser(ownPage).orFeature(neverLeased),
	"Target.getBrowserContexts":     anywhere(getBrowserContexts).setUp(),
	"Target.getDevToolsTarget":      never,
	"Target.getTargetInfo":          anywhere(getTargetInfo).passing(),
	"Target.getTargets":             anywhere(getTargets).passing(),
	"Target.openDevTools":           never,
	"Target.sendMessageToTarget":    anywhere(func(*Command) error { return errNotFlat }),
	"Target.setAutoAttach":          anywhere(setAutoAttach).passing(), // only turning it off reaches the browser
	"Target.setDiscoverTargets":     anywhere(setDiscoverTargets).setUp(),
	"Target.setRemoteLocations":     never,

	"WebMCP.*":       local,
	"WebMCP.disable": local.wiped(),
	"WebMCP.enable":  local.setUp(),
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
	p := c.policy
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
