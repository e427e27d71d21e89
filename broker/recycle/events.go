package recycle

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// MayRecycle reports whether what the target does still matters. Some session must then hear its Network domain, and
// that of a page its Page domain too.
func (t *Target) MayRecycle() bool {
	return t != nil && t.context.use.number > 0 && t.context.use.spoiled == nil
}

// IsPlain reports whether the target is a page that does nothing until a client tells it to.
func (t *Target) IsPlain() bool { return t != nil && t.plain }

// Unheard says that the target's events may have been missed.
func (t *Target) Unheard() { t.context.ruleOut(Targets, "nobody has heard a "+t.info.Type) }

// Hear takes an event of any session on the target, so each may come more than once.
func (t *Target) Hear(m envelope.Message) {
	if !t.MayRecycle() {
		return
	}
	switch m.Method {
	case "Page.frameAttached", "Page.windowOpen":
		t.hadOthers = true
	case "Page.frameNavigated":
		t.visit(envelope.ParseObject(m.Params).Object("frame").String("securityOrigin"))
	case "Page.javascriptDialogOpening", "Page.javascriptDialogClosed":
		t.hasDialog = m.Method == "Page.javascriptDialogOpening"
	case "Network.requestWillBeSent":
		event := envelope.ParseObject(m.Params)
		t.request(event.Object("request").String("url"))
		t.response(event, "redirectResponse")
	case "Network.responseReceived":
		t.response(envelope.ParseObject(m.Params), "response")
	case "Network.webSocketCreated":
		event := envelope.ParseObject(m.Params)
		t.request(event.String("url"))
		t.context.noteWebSocket(event.String("requestId"), false)
	case "Network.webSocketHandshakeResponseReceived":
		event := envelope.ParseObject(m.Params)
		t.context.noteWebSocket(event.String("requestId"), event.Object("response").Number("status") < 300)
	}
}

func (t *Target) visit(origin string) {
	if strings.HasPrefix(origin, "http") {
		t.hadOthers = t.hadOthers || t.origin != "" && t.origin != origin
		t.origin = origin
	}
}

// The shell has no login dialog. So apart from a client's answer, only a URL can give it credentials.
var withCredentials = regexp.MustCompile(`^(https?|wss?)://[^/?#]*@`)

func (t *Target) request(url string) {
	if withCredentials.MatchString(url) {
		t.context.ruleOut(Credentials, "a URL")
	}
}

// role is what a response is to its page. Each has the powers of those before it.
type role int

const (
	anyResponse role = iota
	document
	topDocument
)

// lastingHeaders leave something in a context that no wipe removes, if their response has at least that role.
var lastingHeaders = map[string]role{
	"accept-ch": topDocument, "origin-agent-cluster": document, "origin-trial": document,
	"set-login": anyResponse, "secure-session-registration": anyResponse, "sec-session-registration": anyResponse,
	"attribution-reporting-register-source": anyResponse, "attribution-reporting-register-trigger": anyResponse,
	"observe-browsing-topics": anyResponse, "shared-storage-write": anyResponse,
}

func (t *Target) response(event *envelope.Object, key string) {
	if !event.Has(key) {
		return
	}
	has := anyResponse
	if event.String("type") == "Document" {
		has = document
	}
	if has == document && t.info.IsPage() && event.String("frameId") == t.info.ID {
		has = topDocument
	}
	for _, name := range event.Object(key).Object("headers").Keys() {
		if needs, lasts := lastingHeaders[strings.ToLower(name)]; lasts && has >= needs {
			t.context.ruleOut(Header, name)
		}
	}
	if err := event.Err(); err != nil {
		t.context.ruleOut(Header, err.Error())
	}
}

// webSockets says of each that has been made whether its handshake has succeeded.
type webSockets map[string]bool

// maxWebSockets is below what Chrome opens through one proxy. Past that it avoids the proxy for minutes.
const maxWebSockets = 120

func (c *Context) noteWebSocket(requestID string, opened bool) {
	if c.use.sockets == nil {
		c.use.sockets = webSockets{}
	}
	c.use.sockets[requestID] = c.use.sockets[requestID] || opened
	if len(c.use.sockets) > maxWebSockets {
		c.ruleOut(WebSockets, "too many")
	}
}

// check follows the end of all handshakes. Chrome delays a renderer's next WebSocket by a time that doubles with the
// ratio of its failed handshakes to its good ones, over some minutes. A use with a ratio of at most one cannot slow the
// next, unless its good handshakes are forgotten first.
func (all webSockets) check() error {
	const forgivable = 2
	opened, failed := 0, 0
	for _, ok := range all {
		if ok {
			opened++
		} else {
			failed++
		}
	}
	if failed > min(opened, forgivable) {
		return WebSockets.because(fmt.Sprint(failed, " failed"))
	}
	return nil
}
