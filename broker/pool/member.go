package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/sys/contain"
	"github.com/browserbroker/browserbroker/internal/wire/builds"
)

// member is one connection to a browser, from its first attempt to its end.
type member struct {
	pool      *Pool
	id        string
	source    attach.Source
	slot      *slot // nil for one that was launched on demand
	launched  bool
	spec      attach.Spec
	quitting  atomic.Bool // it has been asked to exit
	exclusive bool

	ctx      context.Context
	close    context.CancelCauseFunc
	up       chan struct{} // closed when browser is set
	retiring chan struct{}
	gone     chan struct{} // closed when err is set and the browser has been let go

	// Guarded by pool.mu.
	browser   *Browser
	opened    *attach.Browser
	err       error
	tenant    *string // of a launched browser, from its first lease
	leases    int     // with those that are being placed
	placed    map[*placed]struct{}
	left      []*placed // since their CPU was last measured
	stalled   time.Time // since when it has not answered; zero if it does
	ownMemory int64     // without the renderers
	since     time.Time // when it connected
	idle      time.Time // when its last lease went
	retired   bool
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
	m.placed = map[*placed]struct{}{}
	m.ctx, m.close = context.WithCancelCause(p.ctx)
	m.up, m.retiring, m.gone = make(chan struct{}), make(chan struct{}), make(chan struct{})
	p.members = append(p.members, m)
	p.workers.Go(m.live)
	return m
}

func (m *member) connected() bool {
	return m.browser != nil && m.browser.Context().Err() == nil && m.ctx.Err() == nil
}

func (m *member) status() lease.BrowserStatus {
	status := lease.BrowserStatus{
		ID: m.id, Backend: string(m.browser.Backend), Endpoint: m.opened.Name, Launched: m.launched, Connected: true,
		Version: m.browser.Version(), Capabilities: m.browser.Capabilities, Leases: m.leases,
		Confined: m.opened.Confined, Confinement: m.opened.Confinement,
	}
	for _, guard := range m.opened.Guards {
		status.Guards = append(status.Guards, string(guard))
	}
	if !m.answering() {
		status.Error = "it does not answer, and gets no new leases"
	}
	return status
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
	var browser *Browser
	err := contain.Run(func() (err error) {
		browser, err = m.connect()
		return err
	})
	if err == nil {
		err = m.serve(browser)
	} else if m.ctx.Err() == nil {
		p.Scope.Metrics.ConnectFailures.Inc()
	}
	m.close(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	m.err = err
	p.members = slices.DeleteFunc(p.members, func(other *member) bool { return other == m })
	close(m.gone)
	p.changed.Notify()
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
	config.Launched = m.launched
	if !m.launched {
		config.Limits.Descriptors = 0 // it has a limit of its own
	}
	shared, err := scope.Attach(ctx, opened.Transport, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", opened.Name, err)
	}
	browser := &Browser{
		Shared: shared, ID: m.id, Backend: opened.Backend, Staging: opened.Staging, ProxyPort: opened.ProxyPort,
		shared: shared, member: m,
	}
	if err := contain.Run(func() error { return m.prepare(ctx, browser) }); err != nil {
		shared.Close(err)
		return nil, fmt.Errorf("%s: %w", opened.Name, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	m.browser, m.opened, m.since, m.idle = browser, opened, time.Now(), time.Now()
	if m.slot != nil {
		m.slot.known, m.slot.err = browser, nil
	}
	close(m.up)
	p.changed.Notify()
	return browser, nil
}

// capabilities are those that a browser has before its features add theirs.
func (p *Pool) capabilities(launched bool) lease.Capabilities {
	return lease.Capabilities{
		CDP: true, Contexts: true, Borrow: p.AllowBorrow && !launched, Exclusive: launched,
		Clipboard: p.SharedClipboard || launched, FileURLs: p.AllowFileURLs,
	}
}

func (m *member) rung() int {
	switch {
	case m.exclusive:
		return 3
	case !m.spec.IsDefault():
		return 2
	}
	return 1
}

func (m *member) prepare(ctx context.Context, browser *Browser) error {
	p := m.pool
	if err := builds.CheckAge(browser.Version().Product); err != nil && m.launched {
		return err
	} else if err != nil {
		p.Log.Warn("an attached browser may not work", "browser", m.id, "error", err)
	}
	browser.Capabilities = p.capabilities(m.launched)
	if !m.launched {
		var err error
		if browser.Capabilities.Contexts, err = browser.shared.MakesContexts(ctx); err != nil {
			return err
		}
	}
	if browser.Capabilities.Borrow {
		closed, err := browser.shared.CloseLeftovers(ctx)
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

// serve looks after a connected browser until it is lost or closed, and returns why.
func (m *member) serve(browser *Browser) error {
	p, backend := m.pool, string(browser.Backend)
	log := p.Log.With("browser", m.id)
	details := []any{"backend", backend, "endpoint", m.opened.Name, "version", browser.Version().Product}
	switch browser.Backend {
	case attach.BackendLaunch:
		log.Info("launched a browser", append(details, "pid", m.opened.PID, "confined", m.opened.Confined)...)
	case attach.BackendExtension: // it does not tell of the owner's tabs
		log.Info("attached to a browser", details...)
	default:
		log.Info("attached to a browser", append(details, "owner_tabs_left_alone", ownersTabs(browser))...)
	}
	p.Scope.Metrics.Connects.WithLabelValues(backend).Inc()
	p.Scope.Metrics.Browsers.WithLabelValues(backend).Inc()

	var tasks sync.WaitGroup
	start := func(task func(*scope.Browser)) {
		tasks.Go(func() {
			if err := contain.Do(func() { task(browser.shared) }); err != nil {
				m.close(err)
			}
		})
	}
	start(m.checkHealth)
	if m.launched {
		start(m.checkAge)
	}
	if m.launched && !m.exclusive && p.Warm > 0 {
		start(m.keepWarm)
	}
	select {
	case <-browser.Context().Done():
		if m.quitting.Load() {
			m.close(errDone)
		}
		m.close(context.Cause(browser.Context()))
	case <-m.ctx.Done():
	}
	cause := context.Cause(m.ctx)
	p.wake()
	browser.shared.Close(cause)
	tasks.Wait()

	lost := !errors.Is(cause, errDone) && !errors.Is(cause, errClosed)
	p.Scope.Metrics.Browsers.WithLabelValues(backend).Dec()
	if lost {
		p.Scope.Metrics.Losses.WithLabelValues(backend).Inc()
		log.Warn("lost the browser", "error", cause)
	} else {
		log.Debug("let go of the browser", "cause", cause)
	}
	return cause
}

func ownersTabs(browser *Browser) int {
	tabs := browser.shared.ForeignPages()
	if browser.Backend == attach.BackendPlaywright {
		tabs-- // the transport's anchor
	}
	return max(tabs, 0)
}
