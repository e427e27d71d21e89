package launchflags

// table says what becomes of each flag. "--name" stands for the flag with any value, and "--name=value" for that value
// alone, or for one item of a list. What is not listed is refused.
var table = index(
	// Applied to the lease's own contexts and pages.
	applied("--window-size", (*Launch).setWindowSize),
	applied("--user-agent", (*Launch).setUserAgent),
	applied("--lang", (*Launch).setLanguage),
	applied("--accept-lang", (*Launch).setAcceptLanguage),
	applied("--proxy-server", (*Launch).setProxy),
	applied("--proxy-bypass-list", (*Launch).setProxyBypass),
	applied("--no-proxy-server", (*Launch).setNoProxy),
	applied("--host-resolver-rules", (*Launch).setResolverRules),
	applied("--ignore-certificate-errors", (*Launch).setIgnoreCertificateErrors),

	// Pages can tell these apart, so they need a browser that was launched with them. Each is in the default set of
	// Playwright, Puppeteer, chromedp, go-rod, chromedriver, Karma or Lighthouse.
	class(needsBrowser, Default...),
	class(needsBrowser,
		"--enable-features=PdfOopif",
		"--disable-features=AcceptCHFrame,AutoExpandDetailsElement,BackForwardCache,DeferRendererTasksAfterInput",
		"--disable-features=BlockOriginHeaderModificationOnRedirect,BoundaryEventDispatchTracksNodeRemoval",
		"--disable-features=IgnoreDuplicateNavs,LazyFrameLoading,PlzDedicatedWorker,Prewarm",
		"--disable-features=ProcessPerSiteUpToMainFrameThreshold,RenderDocument",
	),

	// go-rod and Puppeteer pass these by default, but a worker may not weaken site isolation. The launch goes ahead
	// without them.
	class(withheld,
		"--disable-site-isolation-trials",
		"--disable-features=site-per-process,IsolateSandboxedIframes",
	),

	// Harmless: how the process runs on its host is the operator's business.
	class(harmless,
		"--headless", "--no-startup-window", "--remote-debugging-pipe", "--remote-allow-origins",
		"--no-sandbox", "--disable-setuid-sandbox", "--disable-gpu-sandbox", "--no-zygote", "--single-process",
		"--disable-dev-shm-usage", "--disable-gpu", "--disable-software-rasterizer", "--disable-accelerated-2d-canvas",
		"--enable-logging", "--disable-logging", "--log-level", "--v", "--silent",
		"--do-not-de-elevate", "--edge-skip-compat-layer-relaunch", "--optimization-guide-performance-class",
		"--disable-features=AutoDeElevate,CalculateNativeWinOcclusion,DestroyProfileOnBrowserClose",
		"--disable-features=TcpPortRandomizationWin",
		"--enable-features=NetworkService,NetworkServiceInProcess,NetworkServiceInProcess2",
	),
	// Harmless: every lease is like this anyway.
	class(harmless,
		"--enable-automation", "--incognito", "--test-type", "--export-tagged-pdf", "--generate-pdf-document-outline",
		"--disable-extensions", "--disable-default-apps", "--disable-component-extensions-with-background-pages",
		"--password-store=basic", "--use-mock-keychain",
	),
	// Harmless: they turn off prompts and parts of the browser's own interface, or place a window that nobody sees.
	class(harmless,
		"--no-first-run", "--no-default-browser-check", "--no-service-autorun", "--noerrdialogs",
		"--disable-search-engine-choice-screen", "--disable-translate", "--disable-device-discovery-notifications",
		"--propagate-iph-for-testing", "--unsafely-disable-devtools-self-xss-warnings",
		"--start-maximized", "--window-position",
		"--disable-features=AimEnabled,DialMediaRouteProvider,ExtensionManifestV2Disabled,GlobalMediaControls",
		"--disable-features=ImprovedCookieControls,InterestFeedContentSuggestions,LensOverlay,MediaRouter",
		"--disable-features=PrivacySandboxSettings4,Translate,TranslateUI,msForceBrowserSignIn",
		"--disable-features=WebUIOmniboxAimPopup,WebUIOmniboxPopup,WebUIReloadButton",
	),
	// Harmless: they turn off the browser's own traffic and reports.
	class(harmless,
		"--disable-background-networking", "--disable-breakpad", "--disable-client-side-phishing-detection",
		"--disable-component-update", "--disable-crash-reporter", "--disable-domain-reliability",
		"--disable-edgeupdater", "--disable-stack-profiler", "--disable-sync", "--disable-updater-scheduler",
		"--metrics-recording-only", "--no-pings", "--safebrowsing-disable-auto-update",
		"--force-fieldtrials=*BackgroundTracing/default/",
		"--disable-features=AutofillServerCommunication,CertificateTransparencyComponentUpdater",
		"--disable-features=NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch",
		"--disable-features=msEdgeUpdateLaunchServicesPreferredVersion",
		"--enable-features=SkipListAccountsWithoutGaiaCookies",
	),
	// Harmless: Chrome does not know them, or no longer does.
	class(harmless,
		"--ignore-ssl-errors", "--ignore-certificate-errors-spki-list=", "--enable-blink-features=IdleDetection",
		"--disable-features=BlinkGenPropertyTrees,VizDisplayCompositor",
	),

	// The stand-in executable deals with these on the worker. Not even the operator can let them reach a browser.
	reserved("a lease has no folder that lasts: keep logins with --profile NAME and --save-profile", "--user-data-dir"),
	reserved("clients connect through the lease",
		"--remote-debugging-port", "--remote-debugging-address", "--remote-debugging-io-pipes"),
)

// Mouse makes a headless browser tell pages that it has a mouse, as a headed one does.
const Mouse = "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"

// lists are the flags whose items are judged one by one.
var lists = []string{
	"--enable-features", "--disable-features", "--enable-blink-features", "--disable-blink-features", "--blink-settings",
}

// Default make pages render and behave as they do in a browser that Playwright launched.
var Default = []string{
	"--allow-pre-commit-input",
	Mouse,
	"--disable-back-forward-cache",
	"--disable-background-timer-throttling",
	"--disable-backgrounding-occluded-windows",
	"--disable-features=AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync",
	"--disable-features=HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,PaintHolding",
	"--disable-features=SuppressFullscreenFromUnfocusedView,ThirdPartyStoragePartitioning",
	"--disable-field-trial-config",
	"--disable-hang-monitor",
	"--disable-infobars",
	"--disable-ipc-flooding-protection",
	"--disable-popup-blocking",
	"--disable-prompt-on-repost",
	"--disable-renderer-backgrounding",
	"--enable-features=CDPScreenshotNewSurface",
	"--enable-unsafe-swiftshader",
	"--force-color-profile=srgb",
	"--hide-scrollbars",
	"--mute-audio",
}
