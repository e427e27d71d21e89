package recycle

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/devtools/envelope"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// The wipe clears all origins by a way that Chrome does not document. So before a build recycles anything, a canary
// fills every kind of storage in a context of its own, and must find none after the wipe.

//go:embed canary.js
var canaryScript string

const (
	canarySite, canaryFrame = "https://canary.invalid/", "https://frame.invalid/"

	canaryTime = 30 * time.Second
	// canaryRetry is how soon a canary that came to no result is tried again.
	canaryRetry = time.Minute
)

// Canaries has the result for each build. A broker's browsers share it. The zero value is ready for use.
type Canaries struct {
	mu      sync.Mutex
	byBuild map[string]*canary
}

type canary struct {
	done    chan struct{}
	err     error
	expires time.Time // zero if the result stands
}

func buildOf(s *Shelf) string { return s.config.Version.Product + " " + s.config.Version.Revision }

// latest returns the build's canary, or nil if it needs one. It needs mu.
func (all *Canaries) latest(s *Shelf) *canary {
	c := all.byBuild[buildOf(s)]
	if c != nil && wait.IsOver(c.done) && !c.expires.IsZero() && !time.Now().Before(c.expires) {
		return nil
	}
	return c
}

// known returns an error if the build's canary has failed.
func (all *Canaries) known(s *Shelf) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if c := all.latest(s); c != nil && wait.IsOver(c.done) {
		return c.err
	}
	return nil
}

// await returns nil once the build's canary has passed, and starts one if need be.
func (all *Canaries) await(ctx context.Context, s *Shelf) error {
	all.mu.Lock()
	c := all.latest(s)
	isNew := c == nil
	if isNew {
		c = &canary{done: make(chan struct{})}
		if all.byBuild == nil {
			all.byBuild = map[string]*canary{}
		}
		all.byBuild[buildOf(s)] = c
	}
	all.mu.Unlock()
	if isNew && !s.config.Host.Start(func() { c.run(s) }) {
		c.run(s) // it fails at once, which lets another browser try
	}
	if !wait.On(ctx, c.done) {
		return Canary.because("it has not finished")
	}
	return c.err
}

func (c *canary) run(s *Shelf) {
	defer close(c.done)
	browser := s.config.Conn.Context()
	ctx, cancel := context.WithTimeout(browser, canaryTime)
	defer cancel()
	left, err := s.leftBy(ctx, wiper.clear)
	switch {
	case browser.Err() != nil:
		c.err, c.expires = Off, time.Now()
	case err != nil:
		c.err, c.expires = Canary.because(err.Error()), time.Now().Add(canaryRetry)
		s.config.Log.Warn("contexts are not recycled for now, since the wipe could not be tested", "error", err)
	case len(left) > 0:
		c.err = Canary.because(strings.Join(left, ", "))
		s.config.Log.Warn("this build's contexts are not recycled, since a wipe leaves some storage", "kinds", left)
	}
}

// leftBy fills a new context's storage, and lists the kinds that a way of clearing it leaves.
func (s *Shelf) leftBy(ctx context.Context, clearStorage func(wiper, context.Context, string) error) ([]string, error) {
	c, err := s.config.Host.OpenBlank(ctx)
	if err != nil {
		return nil, err
	}
	defer s.withLock(c.Discard)
	var page *Target
	var contextID string
	s.withLock(func() { page, contextID = c.spare, c.id })
	if page == nil {
		return nil, errNoPage
	}
	session, err := s.config.Host.Attach(ctx, page.info.ID, s.serveCanary)
	if err != nil {
		return nil, err
	}
	w := wiper{Session: session}
	if err := w.all(ctx, interceptAll...); err != nil {
		return nil, err
	}
	filled, err := w.survey(ctx, true)
	if err != nil {
		return nil, err
	} else if !slices.Contains(filled, "localStorage") {
		return nil, fmt.Errorf("the canary could fill only %v", filled)
	}
	if err := w.navigate(ctx, "about:blank"); err != nil {
		return nil, err
	}
	if err := w.stopServiceWorkers(ctx); err != nil {
		return nil, err
	}
	if err := clearStorage(w, ctx, contextID); err != nil && !errors.Is(err, Check) { // the survey says what is left
		return nil, err
	}
	return w.survey(ctx, false)
}

var interceptAll = []step{
	{method: "Fetch.enable"},
	{method: "Target.setAutoAttach", params: cdp.Params{
		"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true,
	}},
}

// serveCanary answers the requests of the canary's page, frame and service workers, so that it needs no network.
func (s *Shelf) serveCanary(m envelope.Message) {
	conn, event := s.config.Conn, envelope.ParseObject(m.Params)
	switch m.Method {
	case "Target.attachedToTarget":
		child := event.String("sessionId")
		for _, each := range interceptAll {
			conn.Post(child, each.method, each.orEmpty(), nil)
		}
		conn.Post(child, "Runtime.runIfWaitingForDebugger", nil, nil)
	case "Fetch.requestPaused":
		kind, body := "text/html", "<script>"+canaryScript+"</script>"
		if strings.HasSuffix(event.Object("request").String("url"), ".js") {
			kind, body = "text/javascript", "// It does nothing."
		}
		conn.Post(m.SessionID, "Fetch.fulfillRequest", cdp.Params{
			"requestId": event.String("requestId"), "responseCode": 200, "body": []byte(body),
			"responseHeaders": []cdp.Params{{"name": "Content-Type", "value": kind}},
		}, nil)
	}
}

func (w wiper) navigate(ctx context.Context, url string) error {
	const loaded = "new Promise(resolve => document.readyState === 'complete' ? resolve() : onload = () => resolve())"
	if err := w.Call(ctx, "Page.navigate", cdp.Params{"url": url}, nil); err != nil {
		return err
	}
	return w.Call(ctx, "Runtime.evaluate", cdp.Params{"expression": loaded, "awaitPromise": true}, nil)
}

// survey lists the kinds of storage that hold something at the canary's site.
func (w wiper) survey(ctx context.Context, fill bool) ([]string, error) {
	if err := w.navigate(ctx, canarySite); err != nil {
		return nil, err
	}
	var reply struct {
		Result struct {
			Value       []string
			Description string
		}
	}
	params := cdp.Params{"expression": fmt.Sprintf("survey(%t, %q)", fill, canaryFrame)}
	params["awaitPromise"], params["returnByValue"] = true, true
	err := w.Call(ctx, "Runtime.evaluate", params, &reply)
	if err == nil && reply.Result.Value == nil {
		err = errors.New("the canary's script failed: " + reply.Result.Description)
	}
	return reply.Result.Value, err
}
