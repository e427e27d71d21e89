// Package pool keeps the broker's browsers connected and healthy, and places leases on them.
package pool

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/attach"
	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/broker/scope"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Config describes a pool.
type Config struct {
	Attach   []attach.Source
	Launch   func(attach.Spec) attach.Source // nil launches nothing
	Standing int                             // launched browsers that are kept running
	Most     int                             // launched browsers in all, not counting retired ones

	// PerBrowser is how many leases a launched browser takes, and so how many its crash can end.
	PerBrowser int

	IdleTime time.Duration // after which a browser that was launched on demand is closed
	Timeout  time.Duration // of silence, after which a browser counts as lost
	Warm     int           // contexts to keep ready on each launched browser
	Retire   Retirement
	Memory   MemoryLimits

	AllowBorrow, AllowFileURLs, SharedClipboard bool

	Scope    scope.Config
	Features []Feature
	Log      *slog.Logger

	ReadMemory func() hostinfo.Memory
	ReadIdle   func() time.Duration
	Cores      float64 // that launched browsers may keep busy; with 0, CPU is not measured
}

// Pool is the broker's browsers.
type Pool struct {
	Config
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	failed  chan error

	mu         sync.Mutex
	changed    wait.Change
	slots      []*slot
	members    []*member
	serial     int
	squeezed   bool      // the host is short of memory
	lastPlaced time.Time // when the newest lease got its browser
}

// spareTime is how long what was made ahead of need is kept once the asking has stopped: a browser, or the warm
// contexts of a full one, whose leases mostly recycle their own.
const spareTime = 10 * time.Second

var errClosed = errors.New("the broker is stopping")

// Start waits for the standing browsers to launch. Attached ones connect in their own time.
func Start(ctx context.Context, config Config) (*Pool, error) {
	p := &Pool{Config: config, failed: make(chan error, 1)}
	p.Scope.Canaries = &recycle.Canaries{}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	p.mu.Lock()
	var launching []*member
	for range p.Standing {
		launching = append(launching, p.addSlot(p.Launch(attach.Spec{}), true))
	}
	for _, source := range p.Attach {
		p.addSlot(source, false)
	}
	p.mu.Unlock()
	for _, m := range launching {
		if err := m.await(ctx); err != nil {
			p.Close()
			return nil, err
		}
	}
	if p.Launch != nil {
		p.workers.Go(p.guardMemory)
	}
	if p.Launch != nil && p.Cores > 0 {
		p.workers.Go(p.shareCPU)
	}
	return p, nil
}

// Close ends the launched browsers and leaves the attached ones. It can be called twice.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop(errClosed)
	p.mu.Unlock()
	p.workers.Wait()
}

// Failed delivers an error when the broker has no browser left that trying again could reach.
func (p *Pool) Failed() <-chan error { return p.failed }

// Ready reports whether a browser is connected, and answers.
func (p *Pool) Ready() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.members, (*member).answering)
}

// Room reports whether a browser can take a lease now. changed is closed when the answer may differ.
func (p *Pool) Room() (ok bool, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// With no lease running, waiting would free nothing.
	busy := slices.ContainsFunc(p.members, func(m *member) bool { return m.leases > 0 })
	return slices.ContainsFunc(p.members, (*member).connected) && (!p.squeezed || !busy), p.changed.Next()
}

func (p *Pool) wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changed.Notify()
}

// Status describes the connected browsers, and those that should be.
func (p *Pool) Status() []lease.BrowserStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []lease.BrowserStatus
	for _, m := range p.members {
		if m.connected() {
			all = append(all, m.status())
		}
	}
	for _, s := range p.slots {
		if !s.current.connected() {
			all = append(all, s.status())
		}
	}
	return all
}

// running lists the launched browsers that are connected, and their process groups.
func (p *Pool) running() (members []*member, groups []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		if m.launched && m.connected() {
			members, groups = append(members, m), append(groups, m.opened.PID)
		}
	}
	return members, groups
}
