package pool

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/broker/recycle"
	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// MemoryLimits keep launched browsers from exhausting the host.
type MemoryLimits struct {
	// Reserve is how much must be available for a lease to be admitted. 0 means a tenth of the host's, within bounds.
	Reserve int64
	// Page is the most that one renderer process may take. 0 sets no limit.
	Page int64
}

const (
	leastReserve, mostReserve = 256 << 20, 2 << 30
	// Memory is read before pages could take what is left, at about this many bytes a second on each core.
	appetite         = 2 << 30
	oftenest, rarest = 20 * time.Millisecond, 500 * time.Millisecond
	// Weighing every process is costly, so it waits until the host has lost this much, or this long has passed.
	weighAfterBytes, weighAfter = 128 << 20, 5 * time.Second
	// leastRunaway spares ordinary pages when something else on the host is what takes the memory.
	leastRunaway = 256 << 20
	// dyingTime is how long a killed process may take to give its memory back.
	dyingTime = 300 * time.Millisecond
)

func (l MemoryLimits) reserve(host hostinfo.Memory) uint64 {
	if l.Reserve > 0 {
		return uint64(l.Reserve)
	}
	return min(max(host.Limit/10, leastReserve), mostReserve)
}

// memoryGuard stops admissions while memory is short, and ends the largest pages before the kernel picks a victim. In
// a pod, the kernel would end the broker with them.
type memoryGuard struct {
	*Pool
	census  hostinfo.Census
	weighed time.Time
	peak    uint64 // of available memory since then
	total   int64  // of all browsers then
	dying   []heavy
}

// heavy is a renderer that has been weighed.
type heavy struct {
	pid    int
	in     *member
	memory int64
	killed time.Time
}

func (p *Pool) guardMemory() {
	g := &memoryGuard{Pool: p}
	defer func() { p.Scope.Metrics.BrowserMemory.Add(float64(-g.total)) }()
	for pause := oftenest; wait.For(p.ctx, pause); {
		host := p.ReadMemory()
		if host.Available == 0 {
			return // this system does not tell
		}
		g.check(host)
		headroom := float64(host.Available) - float64(p.Memory.reserve(host)/2)
		pause = min(max(time.Duration(headroom/(appetite*p.Cores)*float64(time.Second)), oftenest), rarest)
	}
}

func (g *memoryGuard) check(host hostinfo.Memory) {
	reserve := g.Memory.reserve(host)
	g.setSqueezed(host.Available < reserve, host)
	if host.Available < reserve {
		members, _ := g.running()
		for _, m := range members {
			m.browser.shared.DiscardKept(recycle.Warm, recycle.Reuse, recycle.Recycling)
		}
	}
	g.dying = slices.DeleteFunc(g.dying, func(r heavy) bool { return time.Since(r.killed) > dyingTime })
	lacking := int64(reserve/2) - int64(host.Available)
	for _, r := range g.dying {
		lacking -= r.memory
	}
	g.peak = max(g.peak, host.Available)
	lost, waited := g.peak-host.Available, time.Since(g.weighed)
	falling := lost >= min(weighAfterBytes, reserve/8) && lost >= host.Available/32
	if !falling && waited < weighAfter && (lacking <= 0 || waited < weighAfter/25) {
		return
	}
	g.peak, g.weighed = host.Available, time.Now()
	renderers := g.weigh()
	toBlame := uint64(g.total) >= (host.Limit-min(host.Limit, host.Available))/2
	for _, r := range renderers {
		switch limit := g.Memory.Page; {
		case limit > 0 && r.memory > limit:
			g.kill(r, "a page took %d MiB of memory, and the limit is %d MiB (--max-page-memory)", r.memory>>20, limit>>20)
		case lacking > 0 && (toBlame || r.memory >= leastRunaway):
			g.kill(r, "the broker's host ran out of memory, and a page of this lease took the most, %d MiB", r.memory>>20)
		default:
			return
		}
		lacking -= r.memory
	}
}

// weigh returns the renderers, largest first.
func (g *memoryGuard) weigh() (renderers []heavy) {
	members, groups := g.running()
	processes, total := g.census.Of(groups...), int64(0)
	for _, m := range members {
		own := int64(0)
		for _, process := range processes[m.opened.PID] {
			memory := process.Memory()
			total += memory
			if !process.Renderer {
				own += memory
			} else if !slices.ContainsFunc(g.dying, func(r heavy) bool { return r.pid == process.ID }) {
				renderers = append(renderers, heavy{pid: process.ID, in: m, memory: memory})
			}
		}
		g.mu.Lock()
		m.ownMemory = own
		g.mu.Unlock()
	}
	g.Scope.Metrics.BrowserMemory.Add(float64(total - g.total))
	g.total = total
	slices.SortFunc(renderers, func(a, b heavy) int { return cmp.Compare(b.memory, a.memory) })
	return renderers
}

func (g *memoryGuard) kill(r heavy, why string, args ...any) {
	g.Log.Warn("ending a page for its memory", "browser", r.in.id, "bytes", r.memory)
	r.in.browser.shared.Blame(lease.End{Reason: lease.LimitExceeded, Message: fmt.Sprintf(why, args...)})
	if process, err := os.FindProcess(r.pid); err == nil {
		_ = process.Kill()    // it may have ended by itself
		_ = process.Release() // it only closes a descriptor
	}
	r.killed = time.Now()
	g.dying = append(g.dying, r)
}

func (p *Pool) setSqueezed(squeezed bool, host hostinfo.Memory) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if squeezed == p.squeezed {
		return
	}
	p.squeezed = squeezed
	if squeezed {
		p.Log.Warn("memory is short: new workers queue", "available_bytes", host.Available)
	} else {
		p.Log.Info("memory is available again", "available_bytes", host.Available)
	}
	p.changed.Notify()
}
