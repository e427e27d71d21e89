package emulator

import (
	"slices"
	"strconv"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// eventSettings has the events that need more than their domain's enable.
var eventSettings = map[string]string{
	"Input.dragIntercepted":  "Input.setInterceptDrags",
	"Page.fileChooserOpened": "Page.setInterceptFileChooserDialog",
	"Page.lifecycleEvent":    lifecycleEvents,
	"Runtime.bindingCalled":  addBinding,
}

// byUse has the domains whose events need no enable. They go to each session that has used the domain.
var byUse = map[string]bool{"DOM": true, "Emulation": true, "Inspector": true, "Tracing": true}

// distribute gives an event to the sessions that would get it from Chrome.
func (t *target) distribute(m envelope.Message) {
	name := domain(m.Method)
	if byUse[name] {
		for _, s := range t.sessions {
			if s.used[name] {
				s.emit(m.Method, m.Params)
			}
		}
		return
	}
	key := name + ".enable"
	if on := eventSettings[m.Method]; on != "" {
		key = settings[on].key(envelope.ParseObject(m.Params))
	}
	t.remember(m)
	for _, h := range t.settings[key] {
		if h.hears {
			h.session.emit(m.Method, m.Params)
		}
	}
}

// remembered has the settings for which Chrome first tells of what there is, and the shelves that keep those events.
var remembered = map[string][]string{
	"Audits.enable":   {"issues"},
	"CSS.enable":      {"sheets"},
	"Console.enable":  {"console"},
	"Debugger.enable": {"scripts", "pause"},
	"Log.enable":      {"log"},
	"Runtime.enable":  {"contexts", "messages"},
	lifecycleEvents:   {"lifecycle"},
}

// shelfBytes bounds a shelf, which drops its oldest events. Only messages and scripts ever come near it.
const shelfBytes = 4 << 20

type shelf struct {
	events []shelved
	bytes  int
}

type shelved struct {
	envelope.Message
	of string // the context, frame or sheet with which it goes
}

// subject is the part of a remembered event that says what it is about.
type subject struct {
	Context            struct{ ID int }
	ExecutionContextID int
	Header             struct{ StyleSheetID string }
	StyleSheetID       string
	FrameID            string
	Name               string
	Frame              struct{ ParentID string }
}

func (t *target) remember(m envelope.Message) {
	about := func() subject { return envelope.Read[subject](m.Params) }
	switch m.Method {
	case "Runtime.executionContextCreated":
		t.keep("contexts", m, strconv.Itoa(about().Context.ID))
	case "Runtime.executionContextDestroyed":
		t.forget(strconv.Itoa(about().ExecutionContextID), "contexts", "messages", "scripts")
	case "Runtime.executionContextsCleared":
		t.empty("contexts", "messages", "scripts", "console")
	case "Runtime.consoleAPICalled", "Runtime.exceptionThrown":
		t.keep("messages", m, strconv.Itoa(about().ExecutionContextID))
	case "Console.messageAdded":
		t.keep("console", m, "")
	case "Log.entryAdded":
		t.keep("log", m, "")
	case "Audits.issueAdded":
		t.keep("issues", m, "")
	case "Debugger.scriptParsed", "Debugger.scriptFailedToParse":
		t.keep("scripts", m, strconv.Itoa(about().ExecutionContextID))
	case "Debugger.paused":
		t.keep("pause", m, "")
	case "Debugger.resumed":
		t.empty("pause")
	case "CSS.styleSheetAdded":
		t.keep("sheets", m, about().Header.StyleSheetID)
	case "CSS.styleSheetRemoved":
		t.forget(about().StyleSheetID, "sheets")
	case "Page.lifecycleEvent":
		event := about()
		if event.Name == "init" {
			t.forget(event.FrameID, "lifecycle")
		}
		t.keep("lifecycle", m, event.FrameID)
	case "Page.frameDetached":
		t.forget(about().FrameID, "lifecycle")
	case "Page.frameNavigated":
		if about().Frame.ParentID == "" {
			t.empty("log", "issues")
		}
	}
}

func (t *target) keep(name string, m envelope.Message, of string) {
	s := t.shelves[name]
	if s == nil {
		s = &shelf{}
		t.shelves[name] = s
	}
	s.events = append(s.events, shelved{m, of})
	for s.bytes += len(m.Params); s.bytes > shelfBytes; s.events = s.events[1:] {
		s.bytes -= len(s.events[0].Params)
		s.events[0] = shelved{}
	}
}

func (t *target) forget(of string, names ...string) {
	for _, name := range names {
		if s := t.shelves[name]; s != nil {
			s.events = slices.DeleteFunc(s.events, func(e shelved) bool {
				if e.of == of {
					s.bytes -= len(e.Params)
				}
				return e.of == of
			})
		}
	}
}

func (t *target) empty(names ...string) {
	for _, name := range names {
		delete(t.shelves, name)
	}
}

func (t *target) replay(key string, to *session) {
	for _, name := range remembered[key] {
		if s := t.shelves[name]; s != nil {
			for _, e := range s.events {
				to.emit(e.Method, e.Params)
			}
		}
	}
}
