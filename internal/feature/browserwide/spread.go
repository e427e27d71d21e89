package browserwide

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

const (
	feature            = "browserwide"
	enableFetch        = "Fetch.enable"
	ignoreCertificates = "Security.setIgnoreCertificateErrors"
)

// spreader sends browser-level settings to each of a lease's pages. go-rod uses them for ordinary work: Fetch to mock
// requests, and Security to accept certificates.
type spreader struct {
	scope scope.Access
	watch func() error

	mu       sync.Mutex
	settings map[string]setting // by method
}

func newSpreader(s scope.Access) *spreader {
	spread := &spreader{scope: s, settings: map[string]setting{}}
	spread.watch = sync.OnceValue(func() error { return s.Watch(s.Context(), spread.apply) })
	return spread
}

func (s *spreader) rules() map[string]scope.Rule {
	rules := map[string]scope.Rule{
		enableFetch: s.set, "Fetch.disable": s.disableFetch, ignoreCertificates: s.set,
		"IO.read": s.route("handle"), "IO.close": s.route("handle"),
	}
	for _, method := range []string{
		"continueRequest", "continueResponse", "continueWithAuth", "failRequest", "fulfillRequest", "getResponseBody",
		"takeResponseBodyAsStream",
	} {
		rules["Fetch."+method] = s.route("requestId")
	}
	return rules
}

// setting is a command that holds for every page until the session that sent it ends.
type setting struct {
	from   scope.Client
	params json.RawMessage
}

var errTaken = errors.New("another browser session of this lease has Fetch enabled: disable it, or use page sessions")

func (s *spreader) set(c *scope.Command) error {
	if !c.OnBrowser() {
		return nil
	}
	if err := s.watch(); err != nil {
		return err
	}
	method, from := c.Method, c.Client()
	isNew, err := s.store(method, setting{from, c.Params.Bytes()})
	if err != nil {
		return err
	}
	if isNew {
		c.OnDetach(func() { s.unset(method, from) })
	}
	c.Answer(nil)
	return nil
}

// store reports whether the setting is its session's first of that method.
func (s *spreader) store(method string, wanted setting) (isNew bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, had := s.settings[method]
	isNew = old.from != wanted.from
	if had && isNew && method == enableFetch {
		return false, errTaken
	}
	s.settings[method] = wanted
	for _, w := range s.scope.Watches() {
		wanted.post(w, method)
	}
	return isNew, nil
}

func (s setting) post(w *scope.Watch, method string) {
	if method == enableFetch {
		w.Intercept(feature, new(envelope.Read[scope.Interception](s.params)))
	} else {
		w.Post(method, s.params, nil)
	}
}

func (s *spreader) unset(method string, from scope.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings[method].from != from {
		return
	}
	delete(s.settings, method)
	for _, w := range s.scope.Watches() {
		if method == enableFetch {
			w.Intercept(feature, nil)
		} else {
			w.Post(method, map[string]bool{"ignore": false}, nil)
		}
	}
}

func (s *spreader) disableFetch(c *scope.Command) error {
	if c.OnBrowser() {
		s.unset(enableFetch, c.Client())
		c.Answer(nil)
	}
	return nil
}

func (s *spreader) apply(w *scope.Watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for method, setting := range s.settings {
		setting.post(w, method)
	}
	w.OnEvent(func(m envelope.Message) {
		if !strings.HasPrefix(m.Method, "Fetch.") || bytes.Contains(m.Params, []byte(`"request":{"url":"file:`)) {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if fetch, enabled := s.settings[enableFetch]; enabled {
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
	return func(c *scope.Command) error {
		if !c.OnBrowser() {
			return nil
		}
		session, id, tagged := strings.Cut(c.Params.String(key), separator)
		if !tagged && key == "handle" {
			return nil // a stream of the browser session itself
		}
		for _, w := range s.scope.Watches() {
			if w.ID == session {
				c.Params.Set(key, id)
				c.SendOn(w)
				c.OnResult(func(result *envelope.Object) { tag(w, result, "stream") })
				return nil
			}
		}
		return envelope.Errorf(envelope.CodeInvalidParams, "Invalid InterceptionId.")
	}
}
