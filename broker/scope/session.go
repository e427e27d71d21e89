package scope

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/ownership"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// session is one CDP session of a client. Apart from a connection's root, it has the same id as upstream.
type session struct {
	id         string
	alias      string // its id for the client
	scope      *Scope
	connection *connection
	parent     *session
	target     *target // nil for a browser session

	// Guarded by browser.mu.
	gone         bool
	unused       atomic.Bool  // its target waited for it, and it has had no command but a resume
	discover     cdp.Filter   // nil while discovery is off
	auto         *autoAttach  // nil while browser-level auto-attach is off
	origin       *autoSession // if that made this session
	pause        *pause       // if it is a pauser's session upstream, and not its parent's
	durable      bool         // it has asked for bodies to outlast their documents
	hearsNetwork bool
	madeContexts bool // that go with it
	onDetach     []func()
}

func (s *session) emit(method string, params json.RawMessage) {
	if !s.gone {
		s.connection.deliver(envelope.Message{Method: method, Params: params, SessionID: s.alias})
	}
}

func (s *session) event(m envelope.Message) {
	switch m.Method {
	case "Target.attachedToTarget":
		s.childAttached(m)
	case "Target.detachedFromTarget":
		if s.connection.sessions[envelope.Read[attachment](m.Params).SessionID] != nil {
			s.emit(m.Method, m.Params)
		}
	case "Page.downloadWillBegin", "Page.downloadProgress":
		s.scope.browser.downloads.Hear(m, Client{s}, s.target.origin)
	case recycle.WorldCreated:
		s.target.life.ShowWorld(Client{s}, m.Params)
	default:
		if s.hearsNetwork && strings.HasPrefix(m.Method, "Network.") {
			s.target.life.Hear(m)
		}
		for i := range s.scope.hooks {
			if hook := s.scope.hooks[i].Events[m.Method]; hook != nil {
				m.Params = hook(Client{s}, m.Params)
			}
		}
		s.emit(m.Method, m.Params)
	}
}

func (s *session) childAttached(m envelope.Message) {
	b, attached := s.scope.browser, envelope.Read[attachment](m.Params)
	child := &session{scope: s.scope, connection: s.connection, parent: s}
	child.id, child.alias = attached.SessionID, attached.SessionID
	child.unused.Store(attached.Waiting)
	if envelope.Read[ownership.Info](attached.Info).Type != "browser" {
		child.target = s.scope.childTarget(s.target, attached)
		if child.target == nil {
			b.dismiss(attached, s.id, nil)
			return
		}
		child.target.clients++
		child.target.republish()
	}
	b.sessions.Add(child.id, s.id, child)
	s.connection.sessions[child.id] = child
	s.scope.clients.sessions++

	if s.auto != nil && child.target != nil {
		if asked := s.auto.targets[child.target.ID]; asked != nil && asked.id == "" {
			asked.id, child.origin = child.id, asked
			params := envelope.ParseObject(m.Params)
			params.Set("waitingForDebugger", asked.ready != nil && len(child.target.page().pauses) > 0)
			m.Params = params.Bytes()
		}
	}
	if s.target != nil && child.target != nil && child.target.Type == "service_worker" {
		// Only a page's session holds back the worker's script. Playwright lets that one go at once, so it must first
		// have set up the browser-level one, as it has on a local browser.
		whenSettled([]*target{child.target}, func() { s.emit(m.Method, m.Params) })
		return
	}
	s.emit(m.Method, m.Params)
	s.announceLate(child.target)
}

// childTarget returns a target that one of the lease's sessions was attached to, unless it is foreign. What Chrome
// attaches below a page is part of that page, apart from the workers that all pages of a context share.
func (s *Scope) childTarget(parent *target, attached attachment) *target {
	t := s.browser.observe(attached.Info)
	if t.scope() == nil && parent != nil && parent.scope() == s && !t.IsSharedWorker() {
		s.claim(t.ID)
	}
	return s.ownTarget(t.ID)
}

// leave asks the browser to end a session that has a parent. done may be nil.
func (s *session) leave(done cdp.Handler) {
	if s.pause != nil {
		s.pause.leave(done)
	} else {
		s.scope.browser.conn.Post(s.parent.id, "Target.detachFromTarget", cdp.Params{"sessionId": s.id}, done)
	}
}

func (s *session) detached() {
	s.gone = true
	s.stopAutoAttach(false)
	delete(s.scope.clients.discoverers, s)
	s.scope.downloads.Listen(Client{s}, false)
	delete(s.connection.sessions, s.alias)
	s.scope.clients.sessions--
	if s.target != nil {
		s.target.listenForDialogs(s, false)
		s.hearNetwork(false)
		s.target.clients--
		s.target.republish()
		if auto := s.parent.auto; auto != nil && s.origin != nil && auto.targets[s.target.ID] == s.origin {
			auto.drop(s.target.ID)
		}
	}
	for _, f := range s.onDetach {
		f()
	}
	if s.parent == nil {
		s.connection.outbox.Close(errDetached)
		delete(s.scope.clients.connections, s.connection)
	}
}

var errNotFlat = errors.New("a leased browser has flat sessions only: pass flatten: true")

// maxSessions is far beyond what clients need, and stops one that attaches in a loop.
const maxSessions = 4096

func roomForSession(c *Command) error {
	return c.locked(func() error {
		if c.scope.clients.sessions >= maxSessions {
			return fmt.Errorf("a lease may have %d CDP sessions: detach from some", maxSessions)
		}
		return nil
	})
}

// namesBrowser reports whether a command's targetId is that of the connection's own browser target.
func (c *Command) namesBrowser() bool {
	return c.Params.String("targetId") == envelope.Read[ownership.Info](c.connection.browserInfo).ID
}

func attachToTarget(c *Command) error {
	if !c.namesBrowser() {
		if err := ownTarget(c); err != nil {
			return err
		}
	}
	if !c.Params.Bool("flatten") {
		return errNotFlat
	}
	return roomForSession(c)
}

// detachFromTarget needs no check of its own: Chrome looks only among the children of the session that asks.
func detachFromTarget(c *Command) error {
	sessionID, targetID := c.Params.String("sessionId"), c.Params.String("targetId")
	return c.locked(func() error {
		if auto := c.session.auto; sessionID == "" && auto != nil && auto.targets[targetID] != nil {
			sessionID = auto.targets[targetID].id
		}
		if child := c.connection.sessions[sessionID]; child != nil && child.parent == c.session && child.pause != nil {
			c.taken = true
			child.leave(c.replied)
		}
		return nil
	})
}
