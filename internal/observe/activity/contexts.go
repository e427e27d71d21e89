package activity

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// AllContexts stands for every context's number, and for the lease itself.
const AllContexts = -1

// In reports whether something is of a context, or of AllContexts.
func (o Origin) In(context int) bool { return context == AllContexts || o.Context == context }

// life is the record of one context.
type life struct {
	number int
	ended  atomic.Bool
}

// lifeOf needs mu.
func (r *Recorder) lifeOf(contextID string) *life {
	if r.lives[contextID] == nil {
		r.lived++
		r.lives[contextID] = &life{number: r.lived}
	}
	return r.lives[contextID]
}

// EndContext records nothing more of a context that is being closed, and returns its number.
func (r *Recorder) EndContext(contextID string) (number int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ending := r.lifeOf(contextID)
	ending.ended.Store(true)
	delete(r.lives, contextID)
	for _, from := range r.sources {
		if from.life == ending {
			r.closePage(from)
		}
	}
	return ending.number
}

// Context is the number of a context that is open.
func (r *Recorder) Context(contextID string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lifeOf(contextID).number
}

// Origin is that of an open page. It is zero for one that is not being recorded.
func (r *Recorder) Origin(pageID string) Origin {
	if page := r.sourceOf(pageID); page != nil {
		return page.origin
	}
	return Origin{}
}

// Of is what one context has done, and the steps of the lease itself.
func (l Log) Of(context int) Log {
	return l.without(func(from Origin, _ time.Time) bool { return !from.In(context) && from != Origin{} })
}

// Until leaves out what came later.
func (l Log) Until(end time.Time) Log {
	return l.without(func(_ Origin, at time.Time) bool { return at.After(end) })
}

func (l Log) without(unwanted func(Origin, time.Time) bool) Log {
	line := func(line Line) bool { return unwanted(line.Page, line.Time) }
	l.Console, l.Events = slices.DeleteFunc(slices.Clone(l.Console), line), slices.DeleteFunc(slices.Clone(l.Events), line)
	l.Requests = slices.DeleteFunc(slices.Clone(l.Requests), func(r Request) bool { return unwanted(r.Page, r.Time) })
	l.Pages = slices.DeleteFunc(slices.Clone(l.Pages), func(p Page) bool { return unwanted(p.Origin, p.Opened) })
	return l
}

// Take returns what a context has done since it was last taken, masked along with titles, and forgets it.
func (r *Recorder) Take(ctx context.Context, context int, titles ...Title) Log {
	all := r.forget(ctx, context)
	all.Titles = titles
	return r.finished(all).Of(context)
}

// Drop is Take for what nobody wants to see.
func (r *Recorder) Drop(ctx context.Context, context int) { r.forget(ctx, context) }

// forget returns all that there was, unmasked. It keeps the secrets of what goes, since a later test may log them.
func (r *Recorder) forget(ctx context.Context, context int) Log {
	all := ask(ctx, r.inbox, func() Log {
		all := r.copyLog(everything)
		line := func(line Line) bool { return line.Page.In(context) }
		r.console.remove(line)
		r.events.remove(line)
		r.pages.remove(func(p *Page) bool { return p.In(context) && !slices.Contains(r.used, p) })
		r.network.chains.remove(func(c *chain) bool { return len(c.hops) > 0 && c.hops[0].Page.In(context) })
		if context == AllContexts {
			r.console.dropped, r.events.dropped, r.network.chains.dropped = 0, 0, 0
		}
		return all
	})
	secrets := all.Of(context).secrets()
	r.inbox.post(0, func() { r.secrets.addAll(secrets) })
	return all
}
