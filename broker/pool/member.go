package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/devtools/envelope"
)

// member is one connection to a browser, from its first attempt to its end.
type member struct {
	pool      *Pool
	id        string
	source    attach.Source
	slot      *slot // nil for one that was launched on demand
	launched  bool
	flags     []string
	exclusive bool

	ctx      context.Context
	close    context.CancelCauseFunc
	up       chan struct{} // closed when browser is set
	retiring chan struct{}
	gone     chan struct{} // closed when err is set and the browser has been let go

	// Guarded by pool.mu.
	browser *Browser
	name    string
	pid     int
	err     error
	tenant  *string // of a launched browser, from its first lease
	leases  int
	since   time.Time // when it connected
	idle    time.Time // when its last lease went
	retired bool
}

// errDone closes a browser that is not needed any more.
var errDone = errors.New("the browser was closed")

func (p *Pool) addMember(m *member) *member {
	p.serial++
	m.pool, m.id = p, "b"+strconv.Itoa(p.serial)
	if m.slot != nil && m.slot.current != nil && m.slot.current.browser == nil {
		p.serial--
		m.id = m.slot.current.id // another attempt at the same browser
	}
	m.ctx, m.close = context.WithCancelCause(p.ctx)
	m.up, m.retiring, m.gone = make(chan struct{}), make(chan struct{}), make(chan struct{})
	p.members = append(p.members, m)
	p.workers.Go(m.live)
	return m
}

func (m *member) connected() bool {
	return m.browser != nil && m.browser.Context().Err() == nil && m.ctx.Err() == nil
}

func (m *member) await(ctx context.Context) error {
	select {
	case <-m.up:
		return nil
	case <-m.gone:
		return m.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *member) live() {
	p := m.pool
	browser, err := m.connect()
	if err == nil {
		err = m.serve(browser)
	} else if m.ctx.Err() == nil {
		p.Observer.BrowserConnectFailed()
	}
	m.close(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	m.err = err
	p.members = slices.DeleteFunc(p.members, func(other *member) bool { return other == m })
	close(m.gone)
	p.notify()
}

func (m *member) connect() (*Browser, error) {
	p := m.pool
	opened, err := m.source.Open(m.ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(m.ctx, p.Timeout, m.silent())
	defer cancel()
	config := p.Scope
	config.Source, config.Log = m.source.String(), p.Log.With("browser", m.id)
	shared, err := scope.Attach(ctx, opened.Transport, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", opened.Name, err)
	}
	browser := &Browser{Browser: shared, ID: m.id, Backend: opened.Backend, pool: p}
	if err := m.prepare(ctx, browser); err != nil {
		shared.Close(err)
		return nil, fmt.Errorf("%s: %w", opened.Name, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	m.browser, m.name, m.pid, m.since, m.idle = browser, opened.Name, opened.PID, time.Now(), time.Now()
	if m.slot != nil {
		m.slot.known, m.slot.err = browser, nil
	}
	close(m.up)
	p.notify()
	return browser, nil
}

func (m *member) prepare(ctx context.Context, browser *Browser) (err error) {
	p := m.pool
	browser.Capabilities = lease.Capabilities{
		Contexts: true, Borrow: p.AllowBorrow && !m.launched, Exclusive: m.launched,
		Clipboard: p.SharedClipboard || m.exclusive, FileURLs: p.AllowFileURLs,
	}
	if !m.launched {
		if browser.Capabilities.Contexts, err = makesContexts(ctx, browser.Root()); err != nil {
			return err
		}
	}
	if browser.Capabilities.Borrow {
		closed, err := browser.CloseLeftovers(ctx)
		if closed > 0 || err != nil {
			p.Log.Info("closed borrowed tabs that were left behind", "browser", m.id, "tabs", closed, "error", err)
		}
	}
	for _, feature := range p.Features {
		if feature.Connected != nil {
			if err := feature.Connected(ctx, browser); err != nil {
				return err
			}
		}
	}
	return nil
}

// makesContexts tries, because Electron and a Chrome whose policy forbids incognito do not say so in any other way.
func makesContexts(ctx context.Context, root cdp.Session) (bool, error) {
	var made struct {
		ID string `json:"browserContextId"`
	}
	err := root.Call(ctx, "Target.createBrowserContext", cdp.Params{"disposeOnDetach": true}, &made)
	if refusal := (*envelope.Error)(nil); errors.As(err, &refusal) {
		return false, nil
	}
	if err == nil {
		err = root.Call(ctx, "Target.disposeBrowserContext", made, nil)
	}
	return true, err
}

// serve looks after a connected browser until it is lost or closed, and returns why.
func (m *member) serve(browser *Browser) error {
	p, backend := m.pool, string(browser.Backend)
	log := p.Log.With("browser", m.id)
	details := []any{"backend", backend, "endpoint", m.name, "version", browser.Version().Product}
	switch browser.Backend {
	case attach.BackendLaunch:
		log.Info("launched a browser", append(details, "pid", m.pid)...)
	case attach.BackendExtension: // it does not tell of the owner's tabs
		log.Info("attached to a browser", details...)
	default:
		log.Info("attached to a browser", append(details, "owner_tabs_left_alone", ownersTabs(browser))...)
	}
	p.Observer.BrowserConnected(backend)

	var tasks sync.WaitGroup
	tasks.Go(func() { m.checkHealth(browser) })
	if m.launched {
		tasks.Go(func() { m.checkAge(browser) })
	}
	if m.launched && !m.exclusive && p.Warm > 0 {
		tasks.Go(func() { m.keepWarm(browser) })
	}
	select {
	case <-browser.Context().Done():
		m.close(context.Cause(browser.Context()))
	case <-m.ctx.Done():
	}
	cause := context.Cause(m.ctx)
	p.wake()
	browser.Close(cause)
	tasks.Wait()

	lost := !errors.Is(cause, errDone) && !errors.Is(cause, errClosed)
	if p.Observer.BrowserDisconnected(backend, lost); lost {
		log.Warn("lost the browser", "error", cause)
	} else {
		log.Debug("let go of the browser", "cause", cause)
	}
	return cause
}

func ownersTabs(browser *Browser) int {
	tabs := browser.ForeignPages()
	if browser.Backend == attach.BackendPlaywright {
		tabs-- // the transport's anchor
	}
	return max(tabs, 0)
}

func (m *member) silent() error {
	return fmt.Errorf("it has not answered for %s (--browser-timeout)", m.pool.Timeout)
}

// checkHealth asks only a silent browser, and takes any message for an answer: a busy one can be seconds behind.
func (m *member) checkHealth(browser *Browser) {
	timeout := m.pool.Timeout
	for {
		silence := browser.Silence()
		if silence >= timeout {
			m.close(m.silent())
			return
		}
		if silence >= timeout/6 {
			browser.Root().Post("Browser.getVersion", nil, nil)
		}
		select {
		case <-time.After(min(timeout/6, timeout-silence)):
		case <-m.ctx.Done():
			return
		}
	}
}
