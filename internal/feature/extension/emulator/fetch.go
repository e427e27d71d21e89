package emulator

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Chrome pauses a request for each session that intercepts it, one after another. Here it pauses once, and the
// sessions take turns until one answers it or all have let it go on.

// request is a paused request, response or challenge.
type request struct {
	id       string
	event    string
	params   *envelope.Object
	turns    []*session       // the first has it now
	changes  *envelope.Object // what those before have asked for
	response bool
	watchers []*session // who have asked for its response
}

func patterns(h *hold) []*envelope.Object {
	if !h.params.Has("patterns") {
		return []*envelope.Object{envelope.ParseObject([]byte(`{"urlPattern":"*"}`))}
	}
	return h.params.Objects("patterns")
}

func allPatterns(holds []*hold) any {
	all, auth := []*envelope.Object{}, false
	for _, h := range holds {
		all, auth = append(all, patterns(h)...), auth || h.params.Bool("handleAuthRequests")
	}
	return cdp.Params{"patterns": all, "handleAuthRequests": auth}
}

var wildcard = regexp.MustCompile(`\\.|.`)

func matchesURL(pattern, url string) bool {
	if pattern == "" || pattern == "*" {
		return true
	}
	expression := wildcard.ReplaceAllStringFunc(pattern, func(token string) string {
		switch token {
		case "*":
			return ".*"
		case "?":
			return ".?"
		}
		return regexp.QuoteMeta(strings.TrimPrefix(token, `\`))
	})
	matched, _ := regexp.MatchString("^"+expression+"$", url)
	return matched
}

// requestKind takes XHR and Fetch for one, as Chrome's interception does.
func requestKind(name string) string { return strings.Replace(name, "Fetch", "XHR", 1) }

func (r *request) concerns(h *hold) bool {
	if r.event == "Fetch.authRequired" {
		return h.params.Bool("handleAuthRequests")
	}
	url, kind := r.params.Object("request").String("url"), requestKind(r.params.String("resourceType"))
	return slices.ContainsFunc(patterns(h), func(p *envelope.Object) bool {
		return (p.String("requestStage") == "Response") == r.response && matchesURL(p.String("urlPattern"), url) &&
			(!p.Has("resourceType") || requestKind(p.String("resourceType")) == kind)
	})
}

func (t *target) requestPaused(m envelope.Message) {
	params := envelope.ParseObject(m.Params)
	r := &request{
		id: params.String("requestId"), event: m.Method, params: params, changes: envelope.ParseObject(nil),
		response: params.Has("responseStatusCode") || params.Has("responseErrorReason"),
	}
	if earlier := t.requests[r.id]; earlier != nil {
		r.watchers = earlier.watchers
	}
	holds := t.settings[enableFetch]
	for _, h := range slices.Backward(holds) {
		if len(holds) == 1 || r.concerns(h) || r.response && slices.Contains(r.watchers, h.session) {
			r.turns = append(r.turns, h.session)
		}
	}
	t.requests[r.id] = r
	t.offer(r)
}

// offer gives a request to the session whose turn it is, or lets it go on if none is left.
func (t *target) offer(r *request) {
	if len(r.turns) > 0 {
		r.turns[0].emit(r.event, r.params.Bytes())
		return
	}
	method := "Fetch.continueRequest"
	r.changes.Set("requestId", r.id)
	if r.event == "Fetch.authRequired" {
		method = "Fetch.continueWithAuth"
		r.changes.Set("authChallengeResponse", cdp.Params{"response": "Default"})
	}
	t.post(method, r.changes, nil)
	t.settle(r)
}

// settle forgets a request, unless its response is still to come.
func (t *target) settle(r *request) {
	r.turns = nil
	if t.requests[r.id] == r && (r.response || len(r.watchers) == 0) {
		delete(t.requests, r.id)
	}
}

// passOnRequests takes a session that intercepts no more out of every request's turns.
func (t *target) passOnRequests(s *session) {
	if len(t.settings[enableFetch]) == 0 {
		clear(t.requests) // Fetch.disable lets them all go on
	}
	for _, r := range t.requests {
		had := len(r.turns) > 0 && r.turns[0] == s
		r.turns = remove(r.turns, s)
		if had {
			t.offer(r)
		}
	}
}

func decideRequest(c *command) error {
	t := c.target
	r := t.requests[c.params.String("requestId")]
	if r == nil || len(r.turns) == 0 || r.turns[0] != c.session {
		return envelope.Errorf(envelope.CodeInvalidParams, "Invalid InterceptionId.")
	}
	params, goesOn := c.params, false
	switch c.method {
	case "Fetch.getResponseBody", "Fetch.takeResponseBodyAsStream":
		return c.forward(params, nil)
	case "Fetch.continueRequest":
		params, goesOn = r.change(c), true
	case "Fetch.continueResponse":
		goesOn = len(params.Keys()) == 1
	case "Fetch.continueWithAuth":
		goesOn = params.Object("authChallengeResponse").String("response") == "Default"
	}
	if goesOn && len(r.turns) > 1 {
		r.turns = r.turns[1:]
		t.offer(r)
		return c.answer(nil)
	}
	return c.forward(params, func(json.RawMessage) { t.settle(r) })
}

// change adds a session's changes to those of the sessions before it, and shows them to the next.
func (r *request) change(c *command) *envelope.Object {
	if c.params.Bool("interceptResponse") {
		r.watchers = append(r.watchers, c.session)
	}
	if len(r.turns) == 1 && len(r.changes.Keys()) == 0 {
		return c.params
	}
	shown := r.params.Object("request")
	for _, key := range c.params.Keys() {
		switch r.changes.Set(key, c.params.Raw(key)); key {
		case "url", "method":
			shown.Set(key, c.params.Raw(key))
		case "postData":
			shown.Set(key, string(envelope.Read[[]byte](c.params.Raw(key))))
			shown.Set("postDataEntries", []cdp.Params{{"bytes": c.params.Raw(key)}})
		case "headers":
			headers := cdp.Params{}
			for _, header := range c.params.Objects(key) {
				headers[header.String("name")] = header.String("value")
			}
			shown.Set(key, headers)
		}
	}
	r.params.Set("request", shown)
	return r.changes
}
