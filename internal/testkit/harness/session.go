package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// Session is one CDP session of a connection.
type Session struct {
	SessionID string // empty for the root

	t   testing.TB
	cdp *CDP
}

// On names a session of this connection, whether or not it exists.
func (s Session) On(sessionID string) Session {
	s.SessionID = sessionID
	return s
}

// Send sends a command. The function that it returns waits for the reply.
func (s Session) Send(method string, params P) (wait func() (JSON, error)) {
	return s.cdp.SendRaw(func(id int) []byte {
		command := P{"id": id, "method": method}
		if params != nil {
			command["params"] = params
		}
		if s.SessionID != "" {
			command["sessionId"] = s.SessionID
		}
		return envelope.Marshal(command)
	})
}

// Try runs a command that may fail.
func (s Session) Try(method string, params P) (JSON, error) { return s.Send(method, params)() }

// Err runs a command for its error alone.
func (s Session) Err(method string, params P) error {
	_, err := s.Try(method, params)
	return err
}

// Call runs a command that must succeed.
func (s Session) Call(method string, params P) JSON {
	s.t.Helper()
	result, err := s.Try(method, params)
	if err != nil {
		s.t.Fatalf("%s: %v", method, err)
	}
	return result
}

// TryEval evaluates JavaScript as if a user had caused it, and awaits the value.
func (s Session) TryEval(expression string) (JSON, error) {
	reply, err := s.Try("Runtime.evaluate",
		P{"expression": expression, "awaitPromise": true, "returnByValue": true, "userGesture": true})
	if err == nil && reply.Has("exceptionDetails") {
		return JSON{}, fmt.Errorf("the script threw %s", reply.Get("result.description").Str())
	}
	return reply.Get("result.value"), err
}

// Eval is TryEval for a script that must succeed. It returns a string as it is, and any other value as Go prints it.
func (s Session) Eval(expression string) string {
	s.t.Helper()
	value, err := s.TryEval(expression)
	if err != nil {
		s.t.Fatalf("evaluating %.200s: %v", expression, err)
	}
	return value.Str()
}

// Target is an entry of Target.getTargets.
type Target struct {
	ID      string `json:"targetId"`
	Type    string `json:"type"`
	URL     string `json:"url"`
	Context string `json:"browserContextId"`
}

// Targets lists the targets that the session sees.
func (s Session) Targets() (targets []Target) {
	s.t.Helper()
	Check(s.t, json.Unmarshal([]byte(s.Call("Target.getTargets", nil).Get("targetInfos").JSON("", "")), &targets))
	return targets
}

// Pages lists the targets that are pages.
func (s Session) Pages() []Target {
	s.t.Helper()
	return slices.DeleteFunc(s.Targets(), func(target Target) bool { return target.Type != "page" })
}

// PageURLs lists the pages' URLs, sorted.
func (s Session) PageURLs() []string {
	s.t.Helper()
	urls := []string{}
	for _, page := range s.Pages() {
		urls = append(urls, page.URL)
	}
	slices.Sort(urls)
	return urls
}

// AwaitTarget waits until the session sees a target of that type at url.
func (s Session) AwaitTarget(kind, url string) (found Target) {
	s.t.Helper()
	Eventually(s.t, "a "+kind+" at "+url, func() error {
		targets := s.Targets()
		for _, found = range targets {
			if found.Type == kind && found.URL == url {
				return nil
			}
		}
		return fmt.Errorf("the targets are %v", targets)
	})
	return found
}

// Contexts lists the ids that Target.getBrowserContexts gives, sorted.
func (s Session) Contexts() []string {
	s.t.Helper()
	ids := []string{}
	for _, id := range s.Call("Target.getBrowserContexts", nil).Get("browserContextIds").Arr() {
		ids = append(ids, id.Str())
	}
	slices.Sort(ids)
	return ids
}

// NewContext creates a browser context and returns its id.
func (s Session) NewContext() string {
	s.t.Helper()
	return s.Call("Target.createBrowserContext", nil).Get("browserContextId").Str()
}

// Page is a session on a page, or on another target that runs scripts.
type Page struct {
	Session
	TargetID string
}

// Attach opens a session on a target.
func (s Session) Attach(targetID string) Page {
	s.t.Helper()
	reply := s.Call("Target.attachToTarget", P{"targetId": targetID, "flatten": true})
	return Page{s.On(reply.Get("sessionId").Str()), targetID}
}

// Open opens url in the default context and waits until it has loaded.
func (s Session) Open(url string) Page {
	s.t.Helper()
	return s.OpenIn("", url)
}

// OpenIn is Open in a given context.
func (s Session) OpenIn(contextID, url string) Page {
	s.t.Helper()
	params := P{"url": url}
	if contextID != "" {
		params["browserContextId"] = contextID
	}
	page := s.Attach(s.Call("Target.createTarget", params).Get("targetId").Str())
	page.AwaitLoad(url)
	return page
}

// AwaitLoad waits until the page has loaded url.
func (p Page) AwaitLoad(url string) {
	p.t.Helper()
	p.AwaitTrue(fmt.Sprintf(`location.href === new URL(%q).href && document.readyState === "complete"`, url))
}

// AwaitTrue waits until a JavaScript expression is true. The page may navigate meanwhile.
func (p Page) AwaitTrue(expression string) {
	p.t.Helper()
	Eventually(p.t, expression, func() error {
		value, err := p.TryEval(expression)
		if err != nil {
			return err
		}
		return differ(value.Val(), true)
	})
}

// Title is the page's title.
func (p Page) Title() string {
	p.t.Helper()
	return p.Eval("document.title")
}

// Context is the id of the page's browser context.
func (p Page) Context() string {
	p.t.Helper()
	return p.Call("Target.getTargetInfo", P{"targetId": p.TargetID}).Get("targetInfo.browserContextId").Str()
}
