// Package everypage carries out, on a lease's own pages, the browser-level commands that Chrome would apply to every
// context. go-rod uses them for ordinary work: Fetch to mock requests, and Security to accept certificates.
package everypage

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/pool"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Feature needs no set-up for a lease that sends no such command. An exclusive lease gets Chrome's own.
func Feature() pool.Feature {
	return pool.Feature{Join: func(_ context.Context, l *pool.Lease) error {
		if l.Options.Exclusive {
			return nil
		}
		s := &spreader{scope: l.Scope, settings: map[string]setting{}}
		s.watch = sync.OnceValue(func() error { return l.Scope.Watch(l.Scope.Context(), s.apply) })
		rules := map[string]scope.Rule{
			enableFetch: s.set, "Fetch.disable": s.disableFetch, ignoreCertificates: s.set, "IO.read": s.route("handle"),
			"IO.close": s.route("handle"),
		}
		for _, method := range []string{
			"continueRequest", "continueResponse", "continueWithAuth", "failRequest", "fulfillRequest", "getResponseBody",
			"takeResponseBodyAsStream",
		} {
			rules["Fetch."+method] = s.route("requestId")
		}
		l.Scope.Use(scope.Hooks{Commands: rules})
		return nil
	}}
}

const (
	enableFetch        = "Fetch.enable"
	ignoreCertificates = "Security.setIgnoreCertificateErrors"
)

type spreader struct {
	scope *scope.Scope
	watch func() error

	settings map[string]setting // by method; guarded by the browser's lock
}

// setting is a command that holds for every page until the session that sent it ends.
type setting struct {
	from   scope.Client
	params json.RawMessage
}

var errTaken = errors.New("another browser session of this lease has Fetch enabled: disable it there, or use page sessions")

func (s *spreader) set(c *scope.Command) (err error) {
	if !c.OnBrowser() {
		return nil
	}
	if err := s.watch(); err != nil {
		return err
	}
	method, from, isNew := c.Method, c.Client(), false
	s.scope.Locked(func() {
		old, had := s.settings[method]
		if isNew = old.from != from; had && isNew && method == enableFetch {
			err = errTaken
			return
		}
		s.settings[method] = setting{from, c.Params.Bytes()}
		for w := range s.scope.Watches() {
			w.Post(method, s.settings[method].params, nil)
		}
	})
	if err != nil {
		return err
	}
	if isNew {
		c.OnDetach(func() { s.unset(method, from) })
	}
	c.Answer(nil)
	return nil
}

func (s *spreader) unset(method string, from scope.Client) {
	if s.settings[method].from != from {
		return
	}
	delete(s.settings, method)
	for w := range s.scope.Watches() {
		if method == enableFetch {
			w.Post("Fetch.disable", nil, nil)
		} else {
			w.Post(method, map[string]bool{"ignore": false}, nil)
		}
	}
}

func (s *spreader) disableFetch(c *scope.Command) error {
	if c.OnBrowser() {
		s.scope.Locked(func() { s.unset(enableFetch, c.Client()) })
		c.Answer(nil)
	}
	return nil
}

func (s *spreader) apply(w *scope.Watch) {
	for method, setting := range s.settings {
		w.Post(method, setting.params, nil)
	}
	w.OnEvent(func(m envelope.Message) {
		fetch, enabled := s.settings[enableFetch]
		if enabled && strings.HasPrefix(m.Method, "Fetch.") {
			params := envelope.ParseObject(m.Params)
			tag(w, params, "requestId", "redirectedRequestId")
			fetch.from.Emit(m.Method, params.Bytes())
		}
	})
}

// tag puts the session into ids that are valid only there, so that a command that names one can find its way back.
func tag(w *scope.Watch, params *envelope.Object, keys ...string) {
	for _, key := range keys {
		if params.Has(key) {
			params.Set(key, w.ID+separator+params.String(key))
		}
	}
}

const separator = "/"

// route sends a command to the page that its id came from. Any other id gets Chrome's own error there.
func (s *spreader) route(key string) scope.Rule {
	return func(c *scope.Command) (err error) {
		if !c.OnBrowser() {
			return nil
		}
		session, id, tagged := strings.Cut(c.Params.String(key), separator)
		if !tagged && key == "handle" {
			return nil // a stream of the browser session itself
		}
		err = envelope.Errorf(envelope.CodeInvalidParams, "Invalid InterceptionId.")
		s.scope.Locked(func() {
			for w := range s.scope.Watches() {
				if w.ID == session {
					c.Params.Set(key, id)
					c.SendOn(w)
					c.OnResult(func(result *envelope.Object) { tag(w, result, "stream") })
					err = nil
				}
			}
		})
		return err
	}
}
