package pool

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/browserbroker/browserbroker/broker/hostinfo"
	"github.com/browserbroker/browserbroker/broker/lease"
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

	// A page can take about 1 GB a second, so memory is read often when little is left.
	oftenest, rarest = 100 * time.Millisecond, 500 * time.Millisecond
	plenty           = 4 << 30
	// Weighing every process is costly, so it waits until the host has lost this much, or this long has passed.
	weighAfterBytes, weighAfter = 128 << 20, 5 * time.Second
	// leastRunaway spares ordinary pages when something else on the host is what takes the memory.
	leastRunaway = 256 << 20
	blameTime    = 5 * time.Second
)

func (l MemoryLimits) reserve(host hostinfo.Memory) uint64 {
	if l.Reserve > 0 {
		return uint64(l.Reserve)
	}
	return min(max(host.Limit/10, leastReserve), mostReserve)
}

// guardMemory stops admissions while memory is short, and ends runaway pages before the kernel picks a victim.
func (p *Pool) guardMemory() {
	ticker := time.NewTicker(oftenest)
	defer ticker.Stop()
	var peak uint64 // of available memory since the last weighing
	for weighed := time.Now(); ; {
		select {
		case <-ticker.C:
		case <-p.ctx.Done():
			return
		}
		host := p.ReadMemory()
		if host.Available == 0 {
			return // this system does not tell
		}
		reserve := p.Memory.reserve(host)
		if ticker.Reset(oftenest); host.Available > reserve+plenty {
			ticker.Reset(rarest)
		}
		p.setSqueezed(host.Available < reserve, host)
		peak = max(peak, host.Available)
		critical := host.Available < reserve/2
		due := time.Since(weighed) >= p.weighInterval() || critical && time.Since(weighed) >= weighAfter/10
		if due || peak-host.Available >= min(weighAfterBytes, reserve/8) && peak-host.Available >= host.Available/32 {
			p.stopRunaway(critical)
			peak, weighed = host.Available, time.Now()
		}
	}
}

// weighInterval grows with the number of processes, so that routine weighing takes a fixed share of the time.
func (p *Pool) weighInterval() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	leases := 0
	for _, m := range p.members {
		leases += m.leases
	}
	return max(weighAfter, time.Duration(leases)*weighAfter/20)
}

func (p *Pool) setSqueezed(squeezed bool, host hostinfo.Memory) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if squeezed == p.squeezed {
		return
	}
	if p.squeezed = squeezed; squeezed {
		p.Log.Warn("memory is short: new workers queue", "available_bytes", host.Available)
	} else {
		p.Log.Info("memory is available again", "available_bytes", host.Available)
	}
	p.notify()
}

// stopRunaway kills the largest renderer if it is over its limit, or if memory is critical.
func (p *Pool) stopRunaway(critical bool) {
	p.mu.Lock()
	members := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool {
		return !m.launched || !m.connected() || m.leases == 0
	})
	p.mu.Unlock()
	var worst process
	var in *member
	for _, m := range members {
		for _, process := range m.processes(m.browser) {
			if process.renderer() && process.memory > worst.memory {
				worst, in = process, m
			}
		}
	}
	end := lease.End{Reason: lease.LimitExceeded}
	switch limit := p.Memory.Page; {
	case limit > 0 && worst.memory > limit:
		end.Message = fmt.Sprintf("a page took %d MiB of memory, and the limit is %d MiB (--max-page-memory)",
			worst.memory>>20, limit>>20)
	case critical && worst.memory >= leastRunaway:
		end.Message = fmt.Sprintf("the broker's host ran out of memory, and a page of this lease took the most, %d MiB",
			worst.memory>>20)
	default:
		return
	}
	p.Log.Warn("ending a runaway page", "browser", in.id, "bytes", worst.memory)
	ctx, cancel := context.WithTimeout(in.ctx, blameTime)
	defer cancel()
	in.browser.Blame(ctx, end, func(blamed context.Context) {
		if renderer, err := os.FindProcess(worst.ID); err == nil {
			if renderer.Kill() == nil {
				<-blamed.Done()
			}
			_ = renderer.Release() // it only closes a descriptor
		}
	})
}

// process is one process of a launched browser.
type process struct {
	ID     int
	Type   string
	memory int64
}

func (p process) renderer() bool { return p.Type == "renderer" }

// processes weighs the browser's processes. Those that cannot be weighed are left out.
func (m *member) processes(browser *Browser) []process {
	ctx, cancel := context.WithTimeout(m.ctx, weighAfter)
	defer cancel()
	var listed struct{ ProcessInfo []process }
	if browser.Root().Call(ctx, "SystemInfo.getProcessInfo", nil, &listed) != nil {
		return nil
	}
	for i, process := range listed.ProcessInfo {
		// The check of the group makes sure that an id is the browser's: a sandbox may have ids of its own.
		if group, memory := hostinfo.ProcessMemory(process.ID); group == m.pid {
			listed.ProcessInfo[i].memory = memory
		}
	}
	return slices.DeleteFunc(listed.ProcessInfo, func(p process) bool { return p.memory == 0 })
}
