package launchflags

// table says what becomes of each flag. Its lists are separated by spaces.
// "--name" stands for the flag with any value, and "--name=value" for that value
// alone, or for one item of a list. What is not listed is judged in unknown.go.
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

	// Pages can tell these apart, so they need a browser that was launched with them. Each is in the default set of
	// Playwright, Puppeteer, chromedp, go-rod, chromedriver, Karma or Lighthouse.
	class(usual, Default...),
	class(usual, `--enable-features=PdfOopif
		--disable-features=AcceptCHFrame,AutoExpandDetailsElement,BackForwardCache,DeferRendererTasksAfterInput
		--disable-features=BlockOriginHeaderModificationOnRedirect,BoundaryEventDispatchTracksNodeRemoval
		--disable-features=IgnoreDuplicateNavs,LazyFrameLoading,PlzDedicatedWorker,Prewarm
		--disable-features=ProcessPerSiteUpToMainFrameThreshold,RenderDocument`),

	// Contexts never share a renderer, so these join only the sites of one lease.
	class(usual, "--disable-site-isolation-trials --disable-features=site-per-process,IsolateSandboxedIframes"),

	// These affect only pages, so launches with the same ones share a browser. First, how pages are drawn.
	plain(shared, `--force-device-scale-factor --device-scale-factor --high-dpi-support --font-render-hinting
		--force-color-profile --force-raster-color-profile --disable-font-subpixel-positioning --enable-font-antialiasing
		--disable-lcd-text --enable-lcd-text --disable-remote-fonts --force-dark-mode --force-high-contrast
		--force-prefers-reduced-motion --force-prefers-no-reduced-motion --disable-smooth-scrolling
		--enable-smooth-scrolling --animation-duration-scale --wm-window-animations-disabled --disable-partial-raster
		--disable-skia-runtime-opts --disable-checker-imaging --disable-image-animation-resync
		--disable-threaded-animation --disable-threaded-scrolling --disable-threaded-compositing
		--disable-new-content-rendering-timeout --run-all-compositor-stages-before-draw --disable-composited-antialiasing
		--disable-2d-canvas-clip-aa --disable-canvas-aa --disable-low-res-tiling --num-raster-threads
		--disable-lazy-loading --default-background-color --enable-viewport --disable-pinch --touch-events
		--overscroll-history-navigation --use-mobile-user-agent --enable-low-end-device-mode --disable-low-end-device-mode
		--force-text-direction --force-ui-direction --force-renderer-accessibility --disable-renderer-accessibility
		--enable-experimental-web-platform-features`),
	matching(shared, `^[\w {}=,.'"-]*$`, "--screen-info", "--ozone-override-screen-size"),
	// Graphics.
	plain(shared, `--use-gl --use-angle --use-webgpu-adapter --enable-gpu --enable-webgl --disable-webgl
		--disable-webgl2 --disable-3d-apis --enable-webgl-draft-extensions --ignore-gpu-blocklist --ignore-gpu-blacklist
		--enable-gpu-rasterization --disable-gpu-rasterization --disable-gpu-compositing
		--disable-gpu-driver-bug-workarounds --enable-zero-copy --disable-accelerated-video-decode
		--disable-accelerated-video-encode --disable-accelerated-mjpeg-decode --disable-reading-from-canvas`),
	// Media and permissions.
	plain(shared, `--use-fake-ui-for-media-stream --auto-accept-camera-and-microphone-capture --autoplay-policy
		--disable-audio-output --disable-notifications --deny-permission-prompts --disable-speech-api
		--disable-speech-synthesis-api --disable-presentation-api --disable-remote-playback-api --disable-shared-workers
		--disable-file-system --disable-local-storage --disable-databases --block-new-web-contents
		--disable-background-media-suspend --disable-webrtc-hw-decoding --disable-webrtc-hw-encoding
		--force-webrtc-ip-handling-policy --webrtc-ip-handling-policy --use-fake-codec-for-peer-connection
		--unlimited-storage`),
	matching(shared, `^[\w=,.-]*$`, "--use-fake-device-for-media-stream"),
	// The network, and which sites are trusted.
	plain(shared, IgnoreCertificates, `--allow-insecure-localhost --allow-running-insecure-content --disable-http2
		--ssl-version-min --ssl-version-max --explicitly-allowed-ports --no-referrers --disable-cookie-encryption
		--test-third-party-cookie-phaseout --force-effective-connection-type --site-per-process
		--disable-site-isolation-for-policy`),
	class(shared, "--unsafely-treat-insecure-origin-as-secure --ignore-certificate-errors-spki-list --isolate-origins"),
	class(shared, `--disable-blink-features=AutomationControlled
		--blink-settings=imagesEnabled=false,imagesEnabled=true`),
	features(shared, `IsolateOrigins SitePerProcess SharedArrayBuffer OverlayScrollbar FluentScrollbar
		FluentOverlayScrollbar WebContentsForceDark SameSiteByDefaultCookies CookiesWithoutSameSiteMustBeSecure
		TrackingProtection3pcd BlockInsecurePrivateNetworkRequests PrivateNetworkAccessSendPreflights
		PrivateNetworkAccessRespectPreflightResults LocalNetworkAccessChecks LocalNetworkAccessChecksWebRTC
		WebRtcHideLocalIpsWithMdns UserAgentClientHint PreloadMediaEngagementData MediaEngagementBypassAutoplayPolicies
		LazyImageLoading InsecureDownloadWarnings WebOTP FedCm`),

	// These weaken or measure a browser.
	plain(own, `--disable-web-security --allow-file-access --enable-unsafe-webgpu --enable-precise-memory-info
		--enable-benchmarking --enable-net-benchmarking --disable-frame-rate-limit --disable-gpu-vsync
		--deterministic-mode --enable-begin-frame-control --process-per-site --process-per-tab --renderer-process-limit
		--disk-cache-size --enable-unsafe-extension-debugging --auto-accept-this-tab-capture
		--auto-select-tab-capture-source-by-title`),
	class(shared, FileAccess, ""),
	rules{"--js-flags": {kind: own, accepts: safeForV8}},
	matching(own, `^\w[\w -]*$`, "--profile-directory"),
	class(carried, `--load-extension --disable-extensions-except --use-file-for-fake-video-capture
		--use-file-for-fake-audio-capture`),

	// These need the worker's own machine. They name a command or a file, turn a sandbox off, or capture a screen.
	class(local, `--renderer-cmd-prefix --utility-cmd-prefix --zygote-cmd-prefix --gpu-launcher
		--ppapi-plugin-launcher --browser-subprocess-path --type --gssapi-library-name --register-pepper-plugins
		--log-file --log-net-log --ssl-key-log-file --trace-startup --trace-startup-file --trace-config-file
		--trace-to-file --enable-tracing --enable-tracing-output --pack-extension --pack-extension-key
		--load-and-launch-app --load-component-extension --disable-features=NetworkServiceSandbox
		--enable-blink-features=MojoJS,MojoJSTest --expose-internals-for-testing --auto-select-desktop-capture-source
		--auto-select-screen-capture-source --auto-select-window-capture-source-by-title`),
	// In full Chrome, these two would outrank the broker's own proxy.
	rules{"--proxy-pac-url": {kind: local, fixed: true}, "--proxy-auto-detect": {kind: doubtful, fixed: true}},
	// These would use the keyring, the printer or the devices of the broker's host.
	class(doubtful, `--password-store --kiosk-printing --alsa-input-device --alsa-output-device
		--render-node-override`),

	// Harmless: they are for another system, or name a place for what nobody reads.
	class(harmless, `--enable-use-zoom-for-dsf --disable-direct-composition --no-xshm --ozone-platform
		--ozone-platform-hint --display --disk-cache-dir --media-cache-dir --media-cache-size --crash-dumps-dir --homedir
		--data-path --vmodule --enable-crash-reporter --no-crashpad --disable-in-process-stack-traces --in-process-gpu
		--disable-gpu-watchdog --disable-gpu-shader-disk-cache --disable-gpu-program-cache --disable-gpu-early-init
		--disable-namespace-sandbox --disable-seccomp-filter-sandbox --no-sandbox-and-elevated --memory-pressure-off
		--disable-quic --no-experiments --remote-debugging-targets --flag-switches-begin --flag-switches-end
		--disable-cache --aggressive-cache-discard --disable-application-cache --max_old_space_size --max-old-space-size
		--disable-plugins --disable-xss-auditor --disable-domain-blocking-for-3d-apis --disable-gpu-process-crash-limit
		--keep-alive-for-test
		--disable-features=AudioServiceOutOfProcess,AudioServiceSandbox,NetworkService,NetworkServiceInProcess
		--disable-features=DevToolsDebuggingRestrictions,DisableLoadExtensionCommandLineSwitch,UseOzonePlatform
		--enable-features=UseOzonePlatform,DevToolsWebMCPSupport`),
	// Harmless: more of the browser's own interface.
	class(harmless, `--hide-crash-restore-bubble --disable-session-crashed-bubble --disable-save-password-bubble
		--new-window --kiosk --start-fullscreen --disable-print-preview --disable-password-generation
		--disable-single-click-autofill --disable-browser-side-navigation --disable-signin-promo --allow-browser-signin
		--disable-cloud-import --disable-desktop-notifications --disable-component-cloud-policy --simulate-outdated-no-au
		--ash-no-nudges --suppress-message-center-popups --silent-debugger-extension-api --bwsi --guest
		--disable-auto-reload
		--disable-features=ChromeWhatsNewUI,DownloadBubble,DownloadBubbleV2,PasswordLeakDetection,PasswordManagerOnboarding
		--disable-features=OptimizationGuideModelDownloading,OptimizationHintsFetching,OptimizationTargetPrediction`),

	// Harmless: how the process runs on its host is the operator's business.
	class(harmless, `--headless --no-startup-window --remote-debugging-pipe --remote-allow-origins --no-sandbox
		--disable-setuid-sandbox --disable-gpu-sandbox --no-zygote --single-process --disable-dev-shm-usage --disable-gpu
		--disable-software-rasterizer --disable-accelerated-2d-canvas --enable-logging --disable-logging --log-level --v
		--silent --do-not-de-elevate --edge-skip-compat-layer-relaunch --optimization-guide-performance-class
		--disable-features=AutoDeElevate,CalculateNativeWinOcclusion,DestroyProfileOnBrowserClose
		--disable-features=MacAppCodeSignClone,TcpPortRandomizationWin
		--enable-features=NetworkService,NetworkServiceInProcess,NetworkServiceInProcess2`),
	// Harmless: every lease is like this anyway.
	class(harmless, `--enable-automation --incognito --test-type --export-tagged-pdf --generate-pdf-document-outline
		--disable-extensions --disable-default-apps --disable-component-extensions-with-background-pages
		--password-store=basic --use-mock-keychain`),
	// Harmless: they turn off prompts and parts of the browser's own interface, or place a window that nobody sees.
	class(harmless, `--no-first-run --no-default-browser-check --no-service-autorun --noerrdialogs
		--disable-search-engine-choice-screen --disable-translate --disable-device-discovery-notifications
		--propagate-iph-for-testing --unsafely-disable-devtools-self-xss-warnings --start-maximized --window-position
		--disable-features=AimEnabled,DialMediaRouteProvider,ExtensionManifestV2Disabled,GlobalMediaControls
		--disable-features=ImprovedCookieControls,InterestFeedContentSuggestions,LensOverlay,MediaRouter
		--disable-features=PrivacySandboxSettings4,Translate,TranslateUI,msForceBrowserSignIn
		--disable-features=WebUIOmniboxAimPopup,WebUIOmniboxPopup,WebUIReloadButton`),
	// Harmless: they turn off the browser's own traffic and reports.
	class(harmless, `--disable-background-networking --disable-breakpad --disable-client-side-phishing-detection
		--disable-component-update --disable-crash-reporter --disable-domain-reliability --disable-edgeupdater
		--disable-stack-profiler --disable-sync --disable-updater-scheduler --metrics-recording-only --no-pings
		--no-crash-upload --safebrowsing-disable-download-protection --safebrowsing-disable-auto-update
		--force-fieldtrials=*BackgroundTracing/default/
		--disable-features=AutofillServerCommunication,CertificateTransparencyComponentUpdater
		--disable-features=NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch
		--disable-features=msEdgeUpdateLaunchServicesPreferredVersion
		--enable-features=SkipListAccountsWithoutGaiaCookies`),
	// Harmless: Chrome does not know them, or no longer does.
	class(harmless, `--ignore-ssl-errors --ignore-certificate-errors-spki-list= --enable-blink-features=IdleDetection
		--disable-features=BlinkGenPropertyTrees,InterestFeedContentSuggestion,VizDisplayCompositor
		--reduce-security-for-testing --enable-fixed-layout --disable-prompt-on-repos --disable-renderer-throttling
		--disable-restore-session-state --disable-new-profile-management --disable-new-avatar-menu --disable-web-resources
		--disable-backgrounding-occluded-window`),

	// The stand-in executable deals with these on the worker. Not even the operator can let them reach a browser.
	forStandIn("give the folder as the lease's profile folder", "--user-data-dir"),
	forStandIn("clients connect through the lease",
		"--remote-debugging-port", "--remote-debugging-address", "--remote-debugging-io-pipes"),
)

// Mouse makes a headless browser tell pages that it has a mouse, as a headed one does.
const Mouse = "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"

// Lists are the flags whose items count one by one. Each maps to the flag that undoes it, if any.
var Lists = map[string]string{
	"--enable-features":        "--disable-features",
	"--disable-features":       "--enable-features",
	"--enable-blink-features":  "--disable-blink-features",
	"--disable-blink-features": "--enable-blink-features",
	"--blink-settings":         "",
}

func isList(name string) bool {
	_, ok := Lists[name]
	return ok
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

// InfoBar has full Chrome tell that a program controls it, in a bar that makes each viewport 56 pixels shorter. Chrome
// shows the bar only if it has started with a window.
const (
	InfoBar  = "--enable-automation"
	NoWindow = "--no-startup-window"
)

// IgnoreCertificates is imitated on a browser that the broker did not launch.
const IgnoreCertificates = "--ignore-certificate-errors"

// FileAccess would let a file: page's workers read the browser's disk past any interception.
const FileAccess = "--allow-file-access-from-files"

// FileAccessInBlink is its safe part.
const FileAccessInBlink = "--blink-settings=allowFileAccessFromFileURLs=true"

var extensionFlags = []string{"--load-extension", "--disable-extensions-except", "--enable-unsafe-extension-debugging"}
