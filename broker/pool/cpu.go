package pool

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/hostinfo"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

const (
	// Processes are read this often, or more rarely if there are more of them than so many for each core.
	measureEvery     = 400 * time.Millisecond
	processesPerCore = 16
	// worthWatching is how much CPU a renderer takes before its threads are read. Most tests are over by then.
	worthWatching = 300 * time.Millisecond
)

// meter is a lease's account of CPU.
type meter struct {
	cpu atomic.Int64 // a time.Duration

	// Owned by shareCPU.
	commands int64     // that have been accounted for
	active   time.Time // when it last sent one, or a renderer of its own ran
}

// books are the accounts of one browser.
type books struct {
	member    *member
	total     time.Duration
	renderers map[int]*renderer
	inquiry
}

// renderer is a process of one lease, as far as the broker knows it.
type renderer struct {
	hostinfo.Process
	unbilled time.Duration
	known    certainty
	owners   []*placed // none for a worker's process, and several if more than one lease has a page that does not answer
	demand   float64   // how many of its threads want a core, on average
	throttle
}

// shareCPU measures each lease's CPU, and holds a lease to its share while others need theirs.
func (p *Pool) shareCPU() {
	var census hostinfo.Census
	all := map[*member]*books{}
	turns := &turns{pool: p}
	defer turns.stop()
	for measured, interval := time.Now(), measureEvery; wait.For(p.ctx, turns.wait(interval-time.Since(measured))); {
		if elapsed := time.Since(measured); elapsed >= interval {
			measured = time.Now()
			turns.elsewhere = p.measure(&census, all).Seconds() / elapsed.Seconds()
			interval = time.Duration(float64(measureEvery) * max(1, float64(census.Size())/(processesPerCore*p.Cores)))
		}
		turns.take(all)
	}
}

// measure returns the CPU that was taken since the last time by all but the busy renderers.
func (p *Pool) measure(census *hostinfo.Census, all map[*member]*books) (elsewhere time.Duration) {
	members, groups := p.running()
	maps.DeleteFunc(all, func(m *member, _ *books) bool { return !slices.Contains(members, m) })
	if !p.inUse() {
		*census = hostinfo.Census{} // so that the next lease is measured soon
		return 0
	}
	processes := census.Of(groups...)
	for _, m := range members {
		if all[m] == nil {
			all[m] = &books{member: m, renderers: map[int]*renderer{}}
		}
		elsewhere += all[m].update(processes[m.opened.PID])
	}
	return elsewhere
}

func (p *Pool) inUse() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.members, func(m *member) bool { return m.load() > 0 || len(m.left) > 0 })
}

// takeLeases returns those that the browser has had since the last call, the present ones first.
func (m *member) takeLeases() (leases []*placed, present int, tenant *string) {
	m.pool.mu.Lock()
	defer m.pool.mu.Unlock()
	leases = append(slices.Collect(maps.Keys(m.placed)), m.left...)
	m.left = nil
	return leases, len(m.placed), m.tenant
}

func (b *books) update(processes []hostinfo.Process) (elsewhere time.Duration) {
	leases, present, tenant := b.member.takeLeases()
	total := time.Duration(0)
	for _, process := range processes {
		total += process.CPU + process.Reaped
	}
	taken := max(0, total-b.total) // a process may end between the reading of it and of its parent
	b.total += taken
	if tenant != nil {
		b.member.pool.Scope.Metrics.BrowserCPU.WithLabelValues(*tenant).Add(taken.Seconds())
	}

	shared, elsewhere := taken, taken
	before := b.renderers
	b.renderers = map[int]*renderer{}
	for _, process := range processes {
		if !process.Renderer {
			continue
		}
		r := before[process.ID]
		used := r.advance(process)
		if r == nil {
			r = &renderer{Process: process, unbilled: used}
		}
		b.renderers[process.ID] = r
		delete(before, process.ID)
		shared -= used
		if r.busy() {
			elsewhere -= used
		}
	}
	for _, gone := range before {
		shared += gone.unbilled
	}
	shared += b.bill(leases[:present])
	divide(shared, leases)
	return elsewhere
}

// advance returns the CPU that the process has taken since it was last seen. r is nil for a new one.
func (r *renderer) advance(now hostinfo.Process) time.Duration {
	if r == nil {
		return now.CPU
	}
	used := now.CPU - r.CPU
	r.Process, r.unbilled = now, r.unbilled+used
	switch {
	case r.halted: // it is looked at when its turn ends
	case used > 0 && now.CPU >= worthWatching:
		r.observe(now.Runnable())
	default:
		r.observe(0)
	}
	return used
}

func (r *renderer) observe(runnable int) { r.demand = (r.demand + float64(runnable)) / 2 }

// busy is true from the second time in a row that a thread was found wanting a core.
func (r *renderer) busy() bool { return r.demand > 0.7 }

// bill charges renderers to their leases, and returns what is nobody's.
func (b *books) bill(leases []*placed) (shared time.Duration) {
	b.hearAnswers()
	b.askIfDue(leases)
	for _, r := range b.renderers {
		if r.known == unasked {
			continue
		}
		for _, owner := range r.owners {
			owner.meter.charge(r.unbilled / time.Duration(len(r.owners)))
		}
		if len(r.owners) == 0 {
			shared += r.unbilled
		}
		r.unbilled = 0
	}
	return shared
}

func (m *meter) charge(cpu time.Duration) {
	if cpu > 0 {
		m.cpu.Add(int64(cpu))
		m.active = time.Now()
	}
}

func divide(cpu time.Duration, leases []*placed) {
	weights, sum := make([]float64, len(leases)), 0.0
	for i, l := range leases {
		commands := l.scope.Commands()
		if commands > l.meter.commands {
			l.meter.active = time.Now()
		}
		weights[i] = float64(commands-l.meter.commands) + 0.01 // so that idle leases share evenly
		sum, l.meter.commands = sum+weights[i], commands
	}
	for i, l := range leases {
		l.meter.cpu.Add(int64(float64(max(cpu, 0)) * weights[i] / sum))
	}
}
