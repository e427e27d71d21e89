package emulator

import (
	"encoding/json"
	"slices"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// session is one emulated CDP session.
type session struct {
	id       string
	target   *target
	parent   *session
	children []*session
	gone     bool

	auto      cdp.Filter // nil while auto-attach is off
	waits     bool       // new targets are to wait for its children
	automatic bool       // auto-attach has made it
	waiting   bool       // its target waits for it

	used        map[string]bool // the domains that it has sent commands of
	possessions map[possession]struct{}
}

func (s *session) emit(method string, params json.RawMessage) {
	s.target.browser.push(envelope.Message{Method: method, Params: params, SessionID: s.id})
}

func (s *session) attach(t *target, waiting bool) *session {
	child := &session{
		id: newID(), target: t, parent: s, waiting: waiting,
		used: map[string]bool{"Inspector": true}, possessions: map[possession]struct{}{},
	}
	t.browser.sessions[child.id] = child
	s.children, t.sessions = append(s.children, child), append(t.sessions, child)
	s.emit("Target.attachedToTarget",
		envelope.Marshal(cdp.Params{"sessionId": child.id, "targetInfo": t.info, "waitingForDebugger": waiting}))
	return child
}

func (s *session) detach() {
	if !s.gone {
		s.end()
		s.parent.children = remove(s.parent.children, s)
		s.parent.emit("Target.detachedFromTarget", envelope.Marshal(cdp.Params{"sessionId": s.id, "targetId": s.target.id}))
	}
}

// end takes back all that a session and those below it have set, as Chrome does for a real one.
func (s *session) end() {
	t := s.target
	s.gone = true
	for _, child := range s.children {
		child.end()
	}
	delete(t.browser.sessions, s.id)
	t.sessions = remove(t.sessions, s)
	s.dropPossessions()
	s.dropSettings()
	t.startIfReady()
}

func attachToBrowserTarget(c *command) error {
	return c.answer(cdp.Params{"sessionId": c.session.attach(c.browser.self, false).id})
}

func attachToTarget(c *command) error {
	t, err := c.named()
	if err != nil {
		return err
	}
	return c.answer(cdp.Params{"sessionId": c.session.attach(t, false).id})
}

func detachFromTarget(c *command) error {
	sessionID, targetID := c.params.String("sessionId"), c.params.String("targetId")
	for _, child := range c.session.children {
		if child.id == sessionID || sessionID == "" && child.target.id == targetID {
			child.detach()
			return c.answer(nil)
		}
	}
	return envelope.Errorf(envelope.CodeInvalidParams, "No session with given id")
}

func setAutoAttach(c *command) error {
	s := c.session
	s.auto, s.waits = nil, c.params.Bool("waitForDebuggerOnStart")
	if c.params.Bool("autoAttach") {
		s.auto = cdp.ReadFilter(c.params)
	}
	for _, child := range slices.Clone(s.children) {
		if child.automatic && s.auto == nil {
			child.detach()
		}
	}
	for _, t := range c.target.children {
		s.autoAttachTo(t)
		if t.kind == "tab" {
			s.autoAttachTo(t.page())
		}
	}
	return c.answer(nil)
}

func (s *session) autoAttachTo(t *target) {
	has := func(child *session) bool { return child.automatic && child.target == t }
	if s.auto.Allows(t.kind) && !slices.ContainsFunc(s.children, has) {
		s.attach(t, s.waits && t.paused).automatic = true
	}
}

func resume(c *command) error {
	t := c.target
	if t.address != "" && !t.paused {
		return c.forward(nil, nil) // it may wait for a reason of its own, such as Page.waitForDebugger
	}
	c.session.waiting = false
	t.startIfReady()
	return c.answer(nil)
}

// startIfReady resumes a new frame or worker when the last session that it waits for has.
func (t *target) startIfReady() {
	if t.paused && !slices.ContainsFunc(t.sessions, func(s *session) bool { return s.waiting }) {
		t.paused = false
		t.post("Runtime.runIfWaitingForDebugger", nil, nil)
	}
}
