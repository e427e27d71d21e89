package pool

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
)

// The kernel shares cores between threads, so a lease with many busy ones takes most of a full host. Priorities cannot
// mend that: without privileges they only fall, and they do nothing under a cgroup's quota. So such a lease's busy
// renderers take turns, and are halted in between.

const (
	turnTime = 25 * time.Millisecond
	// activeFor is how long a lease counts as wanting its share after it last did anything.
	activeFor = 5 * time.Second
)

// isGreedy leaves alone an ordinary page, whose main thread, compositor and rasteriser may all be busy at times.
func isGreedy(demand, share float64) bool { return demand > 1.5*share+1 }

// throttle is a renderer's state in the turns.
type throttle struct {
	handle *os.Process // set while it takes turns
	halted bool
	ran    time.Time // when its last turn began
}

// party is the busy renderers of one lease, or those of a browser that have no one owner.
type party struct {
	renderers []*renderer
	leases    int
	demand    float64
}

type turns struct {
	pool      *Pool
	elsewhere float64 // the cores that all else in the browsers takes
	taking    []*renderer
	credit    map[any]float64 // of each party that takes turns, in turns of one thread
	watching  bool            // some party would be greedy if another lease woke up
}

// wait shortens the time to the next measurement while there may be turns to take.
func (t *turns) wait(untilMeasured time.Duration) time.Duration {
	if t.watching {
		return turnTime
	}
	return untilMeasured
}

func (t *turns) take(all map[*member]*books) {
	parties, demand := partiesIn(all)
	t.watching = false
	for _, p := range parties {
		t.watching = t.watching || isGreedy(p.demand, 1)
	}
	before, credit := t.taking, map[any]float64{}
	t.taking = nil
	if t.watching && demand+t.elsewhere >= t.pool.Cores {
		active := t.pool.activeLeases()
		for key, p := range parties {
			share := max(1, t.pool.Cores/float64(max(1, active))) * float64(max(1, p.leases))
			if active > p.leases && isGreedy(p.demand, share) {
				credit[key] = p.takeTurn(t.credit[key] + share)
				t.taking = append(t.taking, p.renderers...)
			}
		}
	}
	for _, r := range before {
		if !slices.Contains(t.taking, r) {
			r.free()
		}
	}
	t.credit = credit
	t.pool.Scope.Metrics.Throttled.Set(float64(len(credit)))
}

func partiesIn(all map[*member]*books) (parties map[any]*party, demand float64) {
	parties = map[any]*party{}
	for _, b := range all {
		b.hearAnswers()
		for _, r := range b.renderers {
			if !r.busy() {
				continue
			}
			demand += r.demand
			if r.known == unasked {
				continue
			}
			var key any = b
			if len(r.owners) == 1 {
				key = r.owners[0]
			}
			p := cmp.Or(parties[key], &party{})
			p.renderers, p.leases, p.demand = append(p.renderers, r), max(p.leases, len(r.owners)), p.demand+r.demand
			parties[key] = p
		}
	}
	return parties, demand
}

func (p *Pool) activeLeases() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		for l := range m.placed {
			if m.launched && (time.Since(l.meter.active) < activeFor || l.scope.Commands() > l.meter.commands) {
				count++
			}
		}
	}
	return count
}

// takeTurn runs the renderers that have waited longest, as far as the credit goes, and returns what is left of it.
func (p *party) takeTurn(credit float64) float64 {
	slices.SortFunc(p.renderers, func(a, b *renderer) int { return a.ran.Compare(b.ran) })
	for _, r := range p.renderers {
		if credit > 0 {
			credit -= r.demand
			r.ran = time.Now()
			r.setHalted(false)
		} else {
			r.setHalted(true)
		}
	}
	return min(credit, 0)
}

func (r *renderer) setHalted(halted bool) {
	if halted == r.halted {
		return
	}
	if r.handle == nil {
		r.handle, _ = os.FindProcess(r.ID) // on Unix it cannot fail
	}
	signal := hostinfo.Continue
	if halted {
		signal = hostinfo.Halt
		r.demand += (float64(r.Runnable()) - r.demand) / 8 // these looks come more often than the others
	}
	r.halted = halted
	_ = r.handle.Signal(signal) // it may have ended
}

func (r *renderer) free() {
	r.setHalted(false)
	if r.handle != nil {
		_ = r.handle.Release() // it only closes a descriptor
		r.handle = nil
	}
}

func (t *turns) stop() {
	for _, r := range t.taking {
		r.free()
	}
}
