package scope

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/browserbroker/browserbroker/broker/cdp"
	"github.com/browserbroker/browserbroker/broker/lease"
)

// CDP does not tell which process is whose. These are the two ways to find out.

// Renderers asks the lease's pages and frames for the ids of their processes. silent counts those that did not answer
// before ctx ended, as one in an endless loop does not.
func (s *Scope) Renderers(ctx context.Context) (pids []int, silent int) {
	documents := s.documents()
	answers := make(chan int)
	for _, t := range documents {
		go func() { answers <- s.rendererOf(ctx, t.ID) }()
	}
	for range documents {
		if pid := <-answers; pid > 0 {
			pids = append(pids, pid)
		} else if ctx.Err() != nil {
			silent++
		}
	}
	return pids, silent
}

// rendererOf runs a search that finds nothing, because Blink begins a search's id with that of its process.
func (s *Scope) rendererOf(ctx context.Context, targetID string) (pid int) {
	look, err := s.Look(ctx, targetID, "renderer", nil)
	if err != nil {
		return 0
	}
	defer look.Close("DOM.disable")
	look.Post("DOM.enable", nil, nil)
	var search struct{ SearchID string }
	_ = look.Call(ctx, "DOM.performSearch", cdp.Params{"query": "\x01"}, &search) // without an id there is no pid
	prefix, _, _ := strings.Cut(search.SearchID, ".")
	pid, _ = strconv.Atoi(prefix)
	return pid
}

// blameTime is how soon the browser must tell of a crash for it to count as a killed process's.
const blameTime = 10 * time.Second

// blame has the ends that wait for a crash.
type blame struct {
	ends   []lease.End
	blamed map[any]bool // a process may have several of a lease's targets
	until  time.Time
}

// Blame gives an end to the next lease that has a target crash. Call it before killing a renderer.
func (b *Browser) Blame(end lease.End) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Now().After(b.blame.until) {
		b.blame = blame{blamed: map[any]bool{}}
	}
	b.blame.ends = append(b.blame.ends, end)
	b.blame.until = time.Now().Add(blameTime)
}

// assign takes the lease or the kept context whose target has crashed.
func (b *blame) assign(crashed any, end func(lease.End)) {
	if len(b.ends) == 0 || b.blamed[crashed] || time.Now().After(b.until) {
		return
	}
	end(b.ends[0])
	b.ends, b.blamed[crashed] = b.ends[1:], true
}
