package emulator

import (
	"encoding/json"
	"errors"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// possession is something that a session has made, which only it may undo and which ends with it.
type possession struct{ undo, id string }

const (
	removeScript     = "Page.removeScriptToEvaluateOnNewDocument"
	removeBreakpoint = "Debugger.removeBreakpoint"
	endTracing       = "Tracing.end"
)

// undoneBy has the commands that make a possession.
var undoneBy = map[string]string{
	"Page.addScriptToEvaluateOnNewDocument": removeScript,
	"Debugger.setBreakpoint":                removeBreakpoint,
	"Debugger.setBreakpointByUrl":           removeBreakpoint,
	"Debugger.setBreakpointOnFunctionCall":  removeBreakpoint,
	"Tracing.start":                         endTracing,
}

// undoers says which field has a possession's id, and what Chrome answers for one that a session does not have.
var undoers = map[string]struct{ field, notFound string }{
	removeScript:     {"identifier", "Script not found"},
	removeBreakpoint: {"breakpointId", ""},
	endTracing:       {"", "Tracing is not started"},
}

func possessionCommand(method string) handler {
	if undoneBy[method] != "" {
		return acquire
	}
	if _, ok := undoers[method]; ok {
		return giveUp
	}
	return nil
}

func acquire(c *command) error {
	undo := undoneBy[c.method]
	return c.forward(c.params, func(result json.RawMessage) {
		c.session.possessions[possession{undo, envelope.ParseObject(result).String(undoers[undo].field)}] = struct{}{}
		if c.session.gone {
			c.session.dropPossessions()
		}
	})
}

func giveUp(c *command) error {
	undoer := undoers[c.method]
	p := possession{c.method, c.params.String(undoer.field)}
	if _, has := c.session.possessions[p]; has {
		delete(c.session.possessions, p)
		return c.forward(c.params, nil)
	}
	if undoer.notFound != "" {
		return errors.New(undoer.notFound)
	}
	return c.answer(nil)
}

func (s *session) dropPossessions() {
	for p := range s.possessions {
		params := cdp.Params{}
		if field := undoers[p.undo].field; field != "" {
			params[field] = p.id
		}
		s.target.post(p.undo, params, nil)
	}
	clear(s.possessions)
}
