// Package wipe knows what a context of the headless shell can be left with: what can be wiped, and how to tell that anything
// else may be there. docs/recycling.md has the table.
package wipe

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Reason is why a context must not be recycled. It is empty if nothing speaks against that.
type Reason string

// The reasons, which are also values of a metric's label.
const (
	Off         Reason = "off"         // for this lease or browser
	Command     Reason = "command"     // one that is not known to leave nothing
	Input       Reason = "input"       // a button, a touch or a dialog is still held
	Scheme      Reason = "scheme"      // a page was sent to a URL that is not of the web
	Credentials Reason = "credentials" // HTTP authentication
	Header      Reason = "header"      // one that Chrome remembers
	TLS         Reason = "tls"         // a server would see the session resumed
	Proxy       Reason = "proxy"       // the broker could not read its connections
	Download    Reason = "download"
	Targets     Reason = "targets" // it has anything but one plain page, or has had a worker that outlives pages
	Crash       Reason = "crash"
	Frame       Reason = "frame" // the browser keeps a frame from one document to the next
	Worn        Reason = "worn"  // its renderer has had too many uses, or holds too much
	Deadline    Reason = "deadline"
	Check       Reason = "check" // it was not like new after the wipe
)

// Reasons lists them all.
var Reasons = []Reason{Off, Command, Input, Scheme, Credentials, Header, TLS, Proxy, Download, Targets, Crash, Frame, Worn, Deadline, Check}

// harmless has the commands whose effect ends with their session or their document, or is wiped. A whole method wins over
// "Domain.*". One that is missing here only costs time.
var harmless = func() map[string]bool {
	all := map[string]bool{}
	for domain, methods := range map[string]string{
		"Accessibility": "*", "CSS": "*", "DOM": "*", "DOMDebugger": "getEventListeners", "DOMSnapshot": "*", "IO": "*", "Log": "*",
		"Runtime": "* !terminateExecution !setMaxCallStackSizeToCapture !setCustomObjectFormatterEnabled",
		"Audits":  "enable disable", "Performance": "enable disable getMetrics", "Inspector": "*", "WebMCP": "enable disable",
		"Security": "enable disable setIgnoreCertificateErrors",
		"Fetch":    "* !continueWithAuth",
		"Target":   "* !exposeDevToolsProtocol",
		"Input":    "dispatchKeyEvent dispatchMouseEvent dispatchTouchEvent insertText",
		"Storage":  "clearCookies getCookies setCookies clearDataForOrigin",
		"Browser": "getVersion getWindowBounds getWindowForTarget setWindowBounds setContentsSize setDownloadBehavior " +
			"grantPermissions setPermission resetPermissions",
		"Emulation": "setDeviceMetricsOverride clearDeviceMetricsOverride setTouchEmulationEnabled setFocusEmulationEnabled " +
			"setEmulatedMedia setUserAgentOverride setLocaleOverride setTimezoneOverride setGeolocationOverride " +
			"clearGeolocationOverride setDefaultBackgroundColorOverride setScriptExecutionDisabled",
		"Network": "enable disable configureDurableMessages getResponseBody getRequestPostData setCacheDisabled setExtraHTTPHeaders " +
			"setUserAgentOverride setBlockedURLs setBypassServiceWorker getCookies getAllCookies setCookie setCookies deleteCookies " +
			"clearBrowserCache clearBrowserCookies",
		"Page": "enable disable navigate reload stopLoading getNavigationHistory navigateToHistoryEntry resetNavigationHistory " +
			"getFrameTree getResourceTree getResourceContent getLayoutMetrics createIsolatedWorld addScriptToEvaluateOnNewDocument " +
			"removeScriptToEvaluateOnNewDocument setLifecycleEventsEnabled setInterceptFileChooserDialog handleJavaScriptDialog " +
			"setBypassCSP setFontFamilies setDocumentContent bringToFront captureScreenshot startScreencast screencastFrameAck " +
			"stopScreencast close",
	} {
		for method := range strings.FieldsSeq(methods) {
			method, harmful := strings.CutPrefix(method, "!")
			all[domain+"."+method] = !harmful
		}
	}
	return all
}()

func isHarmless(method string) bool {
	if verdict, listed := harmless[method]; listed {
		return verdict
	}
	return harmless[method[:strings.IndexByte(method, '.')+1]+"*"]
}

var webURL = regexp.MustCompile(`^($|https?:|data:|about:blank)`)

// Traces is what a client's commands have left in one context.
type Traces struct {
	reason           Reason
	pressed, touched bool
	setFonts         bool // other than in a client's set-up of a page, which it does for each
}

// Spoil notes a reason. The first one counts, or a crash.
func (t *Traces) Spoil(reason Reason) {
	if t.reason == "" || reason == Crash {
		t.reason = reason
	}
}

// Reason is why the context cannot be recycled as it is now.
func (t *Traces) Reason() Reason {
	if t.reason == "" && (t.pressed || t.touched) {
		return Input
	}
	return t.reason
}

// Note takes a command for the context, or for a target in it.
func (t *Traces) Note(method string, raw json.RawMessage) {
	if !isHarmless(method) {
		t.Spoil(Command)
	}
	switch method {
	case "Page.navigate", "Target.createTarget":
		if !webURL.MatchString(envelope.ParseObject(raw).String("url")) {
			t.Spoil(Scheme)
		}
	case "Fetch.fulfillRequest", "Fetch.continueResponse":
		t.noteResponse(envelope.ParseObject(raw))
	case "Input.dispatchMouseEvent":
		if kind := envelope.ParseObject(raw).String("type"); kind == "mousePressed" || kind == "mouseReleased" {
			t.pressed = kind == "mousePressed"
		}
	case "Input.dispatchTouchEvent":
		t.touched = len(envelope.ParseObject(raw).Objects("touchPoints")) > 0
	case "Page.setFontFamilies", "Runtime.runIfWaitingForDebugger":
		t.setFonts = method == "Page.setFontFamilies"
	case "Browser.grantPermissions", "Browser.setPermission":
		if namesDevices.Match(raw) { // their ids are salted for the context
			t.Spoil(Command)
		}
	}
}

var namesDevices = regexp.MustCompile(`Capture|camera|microphone|[sS]peaker`)

func (t *Traces) noteResponse(params *envelope.Object) {
	lines, _ := base64.StdEncoding.DecodeString(params.String("binaryResponseHeaders")) // or Chrome refuses it
	for _, header := range params.Objects("responseHeaders") {
		lines = append(append(lines, 0), header.String("name")+":"...)
	}
	for line := range bytes.SplitSeq(lines, []byte{0}) {
		t.Spoil(remembered(line))
	}
}

// Visits is where one page has been, as the events of its Page domain tell.
type Visits struct {
	// Origin is that of its documents, if they had one.
	Origin string
	// Tangled says that it has had a second origin, a frame or a popup.
	Tangled bool
}

// Note takes an event of the page.
func (v *Visits) Note(m envelope.Message) {
	switch m.Method {
	case "Page.frameAttached", "Page.windowOpen":
		v.Tangled = true
	case "Page.frameNavigated":
		origin := envelope.ParseObject(m.Params).Object("frame").String("securityOrigin")
		if strings.HasPrefix(origin, "http") {
			v.Tangled = v.Tangled || v.Origin != "" && v.Origin != origin
			v.Origin = origin
		}
	}
}
