// Package bodies keeps a target's response bodies beyond their documents. Chrome does that with "durable messages". It
// has one store for a root session and all flat sessions below it, which answers any of them by a request id that is
// easy to guess, and outlives contexts. So that store is never turned on. A target that needs one gets a session that
// is not flat, which is a root of its own.
//
// The browser's lock guards all state here, and every method expects it to be held.
package bodies

import (
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Get is the command that asks for a body.
const Get = "Network.getResponseBody"

// Stores are those of one browser.
type Stores struct {
	// Parent is a browser session for the stores' sessions to hang from. Its events go to Hear.
	Parent cdp.Session

	byTarget map[string]*store
}

type store struct {
	lastID int32
	calls  map[int32]cdp.Handler
}

// Hear takes an event of Parent.
func (s *Stores) Hear(m envelope.Message) {
	event := envelope.Read[struct{ TargetID, Message string }](m.Params)
	own := s.byTarget[event.TargetID]
	if own == nil {
		return
	}
	if m.Method == "Target.detachedFromTarget" {
		s.forget(event.TargetID)
	} else if reply, err := envelope.ParseMessage([]byte(event.Message)); err == nil {
		own.answer(reply)
	}
}

func (s *store) answer(reply envelope.Message) {
	if done := s.calls[reply.ID]; done != nil {
		delete(s.calls, reply.ID)
		done(reply)
	}
}

// Keep turns a target's store on, with its sizes in bytes. done may be nil.
func (s *Stores) Keep(targetID string, total, each float64, done cdp.Handler) {
	if s.byTarget == nil {
		s.byTarget = map[string]*store{}
	}
	if s.byTarget[targetID] == nil {
		s.byTarget[targetID] = &store{calls: map[int32]cdp.Handler{}}
		s.Parent.Post("Target.attachToTarget", cdp.Params{"targetId": targetID, "flatten": false}, nil)
	}
	sizes := cdp.Params{"maxTotalBufferSize": total}
	if each > 0 {
		sizes["maxResourceBufferSize"] = each
	}
	s.ask(targetID, "Network.configureDurableMessages", sizes, done)
}

// ask names the session by its target, so that a command need not wait for the session's id.
func (s *Stores) ask(targetID, method string, params cdp.Params, done cdp.Handler) {
	own := s.byTarget[targetID]
	own.lastID++
	command := envelope.Command{ID: own.lastID, Method: method, Params: envelope.Marshal(params)}
	if done != nil {
		own.calls[command.ID] = done
	}
	message := cdp.Params{"targetId": targetID, "message": string(command.Bytes())}
	s.Parent.Post("Target.sendMessageToTarget", message, func(sent envelope.Message) {
		if sent.Error != nil {
			sent.ID = command.ID
			own.answer(sent)
		}
	})
}

// Find gives done the reply of the first of the targets' stores that has the body, or one without a result.
func (s *Stores) Find(targetIDs []string, requestID string, done cdp.Handler) {
	for i, id := range targetIDs {
		if s.byTarget[id] == nil {
			continue
		}
		s.ask(id, Get, cdp.Params{"requestId": requestID}, func(reply envelope.Message) {
			if reply.Error != nil {
				s.Find(targetIDs[i+1:], requestID, done)
			} else {
				done(reply)
			}
		})
		return
	}
	done(envelope.Message{})
}

// Free ends a target's store, if it has one.
func (s *Stores) Free(targetID string) {
	if s.byTarget[targetID] != nil {
		s.Parent.Post("Target.detachFromTarget", cdp.Params{"targetId": targetID}, nil)
		s.forget(targetID)
	}
}

func (s *Stores) forget(targetID string) {
	own := s.byTarget[targetID]
	delete(s.byTarget, targetID)
	for id := range own.calls {
		own.answer(envelope.Message{ID: id, Error: envelope.Marshal(cdp.NoSession)})
	}
}
