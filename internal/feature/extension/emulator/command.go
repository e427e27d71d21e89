package emulator

import (
	"encoding/json"
	"errors"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// command is one command of a session.
type command struct {
	browser *Browser
	session *session
	target  *target // the session's
	id      int32
	method  string
	raw     json.RawMessage
	params  *envelope.Object // only for a handler
}

// handler sees to a command's reply, unless it returns an error.
type handler func(*command) error

// browserCommands work on every session. The broker sends no others of these domains unless a client does.
var browserCommands = map[string]handler{
	"Browser.getVersion":              getVersion,
	"Browser.getWindowBounds":         getWindowBounds,
	"Browser.getWindowForTarget":      getWindowForTarget,
	"Runtime.runIfWaitingForDebugger": resume,
	"Target.attachToBrowserTarget":    attachToBrowserTarget,
	"Target.attachToTarget":           attachToTarget,
	"Target.closeTarget":              closeTarget,
	"Target.createTarget":             createTarget,
	"Target.detachFromTarget":         detachFromTarget,
	"Target.getTargetInfo":            getTargetInfo,
	"Target.getTargets":               getTargets,
	"Target.setAutoAttach":            setAutoAttach,
	"Target.setDiscoverTargets":       setDiscoverTargets,
}

const wayOut = "it needs a browser with a debugging port, as with --attach auto"

// unavailable starts with Chrome's words for an unknown command, which some clients look for and then do without.
func unavailable(c *command) error {
	return envelope.Errorf(envelope.CodeNoMethod, "'%s' wasn't found: an extension cannot carry this command; %s",
		c.method, wayOut)
}

func (c *command) reply(m envelope.Message) {
	if !c.session.gone {
		m.ID, m.SessionID = c.id, c.session.id
		c.browser.push(m)
	}
}

// answer returns nil, so that a handler can end with it.
func (c *command) answer(result cdp.Params) error {
	var m envelope.Message
	if result != nil {
		m.Result = envelope.Marshal(result)
	}
	c.reply(m)
	return nil
}

func (c *command) fail(err error) {
	var fault *envelope.Error
	if !errors.As(err, &fault) {
		fault = envelope.Errorf(envelope.CodeServer, "%v", err)
	}
	c.reply(envelope.Message{Error: envelope.Marshal(fault)})
}

// replied passes on the extension's reply, and explains where Chrome has refused because it is an extension.
func (c *command) replied(m envelope.Message) {
	switch fault := envelope.Read[envelope.Error](m.Error); {
	case fault.Code == envelope.CodeNoMethod:
		c.fail(unavailable(c))
	case fault.Message == "Not allowed":
		c.fail(envelope.Errorf(fault.Code, "Not allowed: Chrome refuses this %s to an extension; %s", c.method, wayOut))
	default:
		c.reply(m)
	}
}

// forward sends the command with these parameters. If it succeeds, done sees the result before the session does.
func (c *command) forward(params any, done func(result json.RawMessage)) error {
	c.target.post(c.method, params, func(m envelope.Message) {
		if m.Error == nil && done != nil {
			done(m.Result)
		}
		c.replied(m)
	})
	return nil
}
