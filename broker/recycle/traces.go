package recycle

import (
	"encoding/json"
	"regexp"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// traces is what one use has left in a context, beyond what every wipe removes.
type traces struct {
	spoiled          error // has a Reason, once one is known
	hadServiceWorker bool
	sockets          webSockets
}

// targetUse is what one use has done to a target.
type targetUse struct {
	pressed, touched, hasDialog bool
	setFonts                    bool   // other than in a client's set-up of a page, which it does for each
	origin                      string // of its documents, if they had one
	hadOthers                   bool   // a second origin, a frame or a popup
	worldNames                  map[string]string
	unseenWorlds                map[unseenWorld]json.RawMessage
}

// ruleOut keeps the context from being recycled. The first reason counts, or a crash.
func (c *Context) ruleOut(reason Reason, detail string) {
	if c.use.spoiled == nil || reason == Crash {
		c.use.spoiled = reason.because(detail)
	}
	if c.IsShelved() && (c.kept.purpose == Recycling || reason == Crash) {
		c.Discard()
	}
}

func (c *Context) heldInput() error {
	for _, t := range c.targets {
		if t.pressed || t.touched || t.hasDialog {
			return Input
		}
	}
	return nil
}

// Effect says what a command leaves in its context. A nil Effect stands for one that nobody knows.
type Effect func(command)

type command struct {
	context *Context
	target  *Target // nil on a browser session
	method  string
	params  json.RawMessage
}

// Command follows a client's command for the context, or for a target in it. t may be nil.
func (c *Context) Command(t *Target, method string, params json.RawMessage, leaves Effect) {
	switch {
	case c.use.number == 0 || c.use.spoiled != nil:
	case leaves == nil:
		c.ruleOut(Command, method)
	default:
		leaves(command{c, t, method, params})
	}
}

// Nothing is the Effect that ends with the command's session or document, or is wiped.
func Nothing(command) {}

var webURL = regexp.MustCompile(`^($|https?:|data:|about:blank)`)

// Navigation is the Effect of a command with a URL to show. Other schemes give the renderer rights.
func Navigation(c command) {
	if !webURL.MatchString(envelope.ParseObject(c.params).String("url")) {
		c.context.ruleOut(Scheme, c.method)
	}
}

// Mouse is the Effect of a mouse event.
func Mouse(c command) {
	if kind := envelope.ParseObject(c.params).String("type"); kind == "mousePressed" || kind == "mouseReleased" {
		c.target.pressed = kind == "mousePressed"
	}
}

// Touch is the Effect of a touch event.
func Touch(c command) {
	c.target.touched = len(envelope.ParseObject(c.params).Objects("touchPoints")) > 0
}

// Fonts is the Effect of setting a page's font families.
func Fonts(c command) { c.target.setFonts = true }

// EndOfSetUp is the Effect of the command that lets a new target run.
func EndOfSetUp(c command) {
	if c.target != nil {
		c.target.setFonts = false
	}
}

// The ids of cameras and microphones are salted for the context. Chrome keeps a site's reports, and the addresses to
// send them to, and sends them only with the permission for background sync.
var lastingPermission = regexp.MustCompile(`Capture|camera|microphone|[sS]peaker|background-sync|backgroundSync`)

// Permission is the Effect of granting some.
func Permission(c command) {
	if lastingPermission.Match(c.params) {
		c.context.ruleOut(Command, c.method)
	}
}

// Login is the Effect of answering a server's or a proxy's challenge.
func Login(c command) {
	if envelope.ParseObject(c.params).Object("authChallengeResponse").String("response") == "ProvideCredentials" {
		c.context.ruleOut(Credentials, c.method)
	}
}
