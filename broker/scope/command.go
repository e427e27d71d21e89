package scope

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/caveat"
)

// Rule checks or changes a command on its way to the browser. An error is the client's reply; an *envelope.Error
// keeps its code. A rule runs without the browser's lock, and holds back its connection's later commands while it
// runs, so slow work belongs in Aside.
type Rule func(*Command) error

// Command is a client's command that rules are looking at.
type Command struct {
	Method    string
	Params    *envelope.Object
	TargetID  string // of the session that it came on; empty on a browser session
	ContextID string // of that target

	scope      *Scope
	connection *connection
	session    *session
	request    envelope.Command
	policy     policy
	upstream   string  // the session that it goes to
	named      *target // what its targetId names
	taken      bool    // a rule sees to the reply
	aside      []func(context.Context) error
	onResult   []func(*envelope.Object)
	onDone     []func()
	afterSend  func()
}

// Context ends with the command's connection.
func (c *Command) Context() context.Context { return c.connection.ctx }

// OnBrowser reports whether the command came on a browser session.
func (c *Command) OnBrowser() bool { return c.session.target == nil }

// Answer replies in the browser's place, and ends the rules. A nil result is an empty one.
func (c *Command) Answer(result any) {
	var reply envelope.Message
	if result != nil {
		reply.Result = envelope.Marshal(result)
	}
	c.taken = true
	c.reply(reply)
}

// Aside runs a slow step after the rules, while later commands go ahead. Unless it fails or answers, the command
// is then sent.
func (c *Command) Aside(step func(ctx context.Context) error) { c.aside = append(c.aside, step) }

// OnResult may change the browser's successful reply. It runs like a cdp.Handler.
func (c *Command) OnResult(change func(result *envelope.Object)) {
	c.onResult = append(c.onResult, change)
}

// OnDone calls f when the command has been answered, refused or given up, before the client hears so. f runs like a
// cdp.Handler.
func (c *Command) OnDone(f func()) { c.onDone = append(c.onDone, f) }

func (c *Command) done() {
	for _, f := range c.onDone {
		f()
	}
	c.connection.unanswered.Add(-1)
}

// SendOn sends the command on one of the broker's own sessions. The client still gets the reply.
func (c *Command) SendOn(w *Watch) { c.upstream, c.ContextID = w.ID, w.Target.Context }

// Client is the session that a command came on. It can be compared, and be a map key.
type Client struct{ session *session }

// Client returns the session that the command came on.
func (c *Command) Client() Client { return Client{c.session} }

// Emit sends the client an event. Call it from a handler.
func (c Client) Emit(method string, params json.RawMessage) { c.session.emit(method, params) }

// Tell is Emit for a caller that is no handler.
func (c Client) Tell(method string, params any) {
	data := envelope.Marshal(params)
	c.session.scope.withLock(func() { c.session.emit(method, data) })
}

// OnDetach calls f, like a cdp.Handler, when the command's session ends or if it already has.
func (c *Command) OnDetach(f func()) {
	c.scope.browser.mu.Lock()
	defer c.scope.browser.mu.Unlock()
	c.session.whenDetached(f)
}

func (s *session) whenDetached(f func()) {
	if s.gone {
		f()
	} else {
		s.onDetach = append(s.onDetach, f)
	}
}

// locked runs a step that reads or changes the scope. It refuses a command whose parameters have been found faulty,
// or whose session has ended since it arrived.
func (c *Command) locked(step func() error) error {
	if err := c.Params.Err(); err != nil {
		return err
	}
	return c.scope.locked(func() error {
		if c.session.gone {
			return errSessionGone
		}
		return step()
	})
}

var errSessionGone = errors.New("the session has ended")

// viaBrowser sends the command on the connection's browser session, where page sessions would refuse it.
func (c *Command) viaBrowser() {
	if !c.OnBrowser() {
		c.upstream = c.connection.root.id
	}
}

func (c *Command) run() {
	c.policy, _ = policyFor(c.Method)
	if c.Method != resumeMethod {
		c.session.unused.Store(false)
	}
	rules, err := c.scope.rulesFor(c)
	if t := c.session.target; err == nil && t != nil && t.life.PendingBounds() != nil && c.maySeeSize() {
		err = t.life.PlaceWindow(c.Context())
	}
	if err == nil && len(rules) > 0 {
		err = c.apply(rules)
	}
	if err == nil && c.scope.recycles {
		c.noteForRecycling()
	}
	switch {
	case err != nil:
		c.fail(err)
	case len(c.aside) > 0:
		c.runAside()
	case !c.taken:
		c.send()
	}
}

func (c *Command) apply(rules []Rule) error {
	// Rules may pass the parameters on in commands of the broker's own.
	if err := c.scope.browser.conn.Fits(c.Method, c.request.Params); err != nil {
		return err
	}
	c.Params = envelope.ParseObject(c.request.Params)
	for _, rule := range rules {
		if err := c.Params.Err(); err != nil {
			return err
		}
		if err := rule(c); err != nil || c.taken {
			return err
		}
	}
	return c.Params.Err()
}

func (c *Command) runAside() {
	if !wait.Send(c.Context(), c.connection.aside, struct{}{}) {
		c.done()
		return
	}
	c.scope.browser.mu.Lock()
	defer c.scope.browser.mu.Unlock()
	if !c.scope.spawn(c.runSteps) {
		c.done()
	}
}

func (c *Command) runSteps() {
	defer func() { <-c.connection.aside }()
	for _, step := range c.aside {
		if err := step(c.Context()); err != nil {
			c.fail(err)
			return
		}
	}
	if !c.taken {
		c.send()
	}
}

func (c *Command) send() {
	command := envelope.Command{Method: c.Method, SessionID: c.upstream, Params: c.request.Params}
	if c.Params != nil {
		if err := c.Params.Err(); err != nil {
			c.fail(err)
			return
		}
		command.Params = c.Params.Bytes()
	}
	if c.upstream == c.connection.root.id && !c.policy.stateless {
		c.connection.leftTraces.Store(true)
	}
	c.request.Params = nil // the reply may be long in coming
	if err := c.scope.browser.conn.Send(c.Context(), command, c.replied); err != nil {
		c.fail(err)
	} else if c.afterSend != nil {
		c.scope.withLock(c.afterSend)
	}
}

func (c *Command) replied(reply envelope.Message) {
	if c.session.gone && reply.Error != nil && !c.OnBrowser() {
		// The client has heard that the session ended, which fails its commands; Chrome sends no more either.
		c.done()
		return
	}
	if reply.Error == nil && len(c.onResult) > 0 {
		result := envelope.ParseObject(reply.Result)
		for _, change := range c.onResult {
			change(result)
		}
		reply.Result = result.Bytes()
	}
	c.reply(reply)
}

func (c *Command) reply(reply envelope.Message) {
	reply.ID, reply.SessionID = c.request.ID, c.request.SessionID
	c.done()
	c.connection.deliver(reply)
}

// answer returns nil, so that a rule can end with it.
func (c *Command) answer(result any) error {
	c.Answer(result)
	return nil
}

func (c *Command) fail(err error) {
	var fault *envelope.Error
	if !errors.As(err, &fault) {
		fault = refusal("%v", err)
		if warn := c.scope.options.Warn; warn != nil && c.Context().Err() == nil && !errors.Is(err, errSessionGone) {
			warn(caveat.Refusal(c.Method, err))
		}
	}
	c.scope.browser.config.Metrics.RefusedCommands.Inc()
	c.done()
	c.connection.push(c.request.Refusal(fault))
}

// refusal is an error that Chrome itself would give. Any other kind also reaches the worker's user.
func refusal(format string, args ...any) *envelope.Error {
	return envelope.Errorf(envelope.CodeServer, format, args...)
}

func missing(key string) *envelope.Error {
	return envelope.Errorf(envelope.CodeInvalidParams, "Invalid parameters: %s is missing", key)
}
