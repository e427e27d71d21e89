package pool

import (
	"errors"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/backoff"
)

// The wait before a browser is reached again doubles between these. It starts afresh after one has been steady.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 5 * time.Second
	steady     = 10 * time.Second
)

// slot is a browser that the pool always wants: an attached one, or a standing launched one.
type slot struct {
	source   attach.Source
	launched bool

	// Guarded by pool.mu.
	current  *member
	known    *Browser // the last one that connected
	err      error
	hopeless bool
}

func (p *Pool) addSlot(source attach.Source, launched bool) *member {
	s := &slot{source: source, launched: launched}
	p.slots = append(p.slots, s)
	first := p.fill(s)
	p.workers.Go(func() { p.keep(s, first) })
	return first
}

func (p *Pool) fill(s *slot) *member {
	s.current = p.addMember(&member{source: s.source, launched: s.launched, slot: s})
	p.changed.Notify()
	return s.current
}

// keep replaces a slot's browser whenever it retires, is lost or cannot be reached.
func (p *Pool) keep(s *slot, m *member) {
	retry := backoff.Backoff{First: firstRetry, Most: lastRetry, Jitter: true}
	for {
		began := time.Now()
		select {
		case <-m.retiring:
		case <-m.gone:
			if !p.noteFailure(s, m) {
				return
			}
			if m.browser != nil && time.Since(began) > steady {
				retry.Reset()
			}
			retry.Wait(p.ctx)
		}
		if p.ctx.Err() != nil {
			return
		}
		p.mu.Lock()
		m = p.fill(s)
		p.mu.Unlock()
	}
}

// noteFailure reports whether to try again.
func (p *Pool) noteFailure(s *slot, m *member) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return false
	}
	repeated := s.err != nil && s.err.Error() == m.err.Error()
	s.err, s.hopeless = m.err, errors.Is(m.err, attach.ErrHopeless)
	switch {
	case s.hopeless:
		p.Log.Error("cannot use the browser", "endpoint", s.source.String(), "error", s.err)
		if !slices.ContainsFunc(p.slots, func(s *slot) bool { return !s.hopeless }) {
			p.failed <- s.err
		}
	case m.browser == nil && !repeated && (s.known != nil || !s.launched): // Start reports a first launch
		p.Log.Error("cannot reach the browser; still trying", "endpoint", s.source.String(), "error", s.err)
	}
	return !s.hopeless
}

func (s *slot) status() lease.BrowserStatus {
	status := lease.BrowserStatus{ID: s.current.id, Endpoint: s.source.String(), Launched: s.launched, Error: "connecting"}
	if s.launched {
		status.Backend = string(attach.BackendLaunch)
	}
	if s.err != nil {
		status.Error = s.err.Error()
	}
	if s.known != nil {
		status.Backend, status.Version, status.Capabilities = string(s.known.Backend), s.known.Version(), s.known.Capabilities
	}
	return status
}
