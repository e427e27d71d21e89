package pool

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Chrome does not say whose a renderer is, so the pages are asked. One that none of them names is taken for that of the
// leases with a page that does not answer. That is a guess: its page may have been busy for a moment, or between two
// recycled contexts.

const (
	// worthAsking is how much CPU a renderer takes before the broker finds out whose it is. That of smaller ones, and of
	// the processes that leases share, is divided by the commands that the leases sent.
	worthAsking = time.Second
	// answerTime is how long a page may take to say which process it has.
	answerTime = time.Second
)

// certainty is how well a renderer's owners are known.
type certainty int

const (
	unasked certainty = iota
	guessed
	named
)

// inquiry is the asking of one browser's pages.
type inquiry struct {
	answers chan ownership // nil unless they are being asked
	began   time.Time      // when they were last asked about a new renderer
	again   time.Time      // when to check the guesses
}

// ownership is what a browser's pages have said of their processes.
type ownership struct {
	about  []*renderer
	owners map[int]*placed
	silent []*placed
}

// askIfDue asks about new renderers that matter, and ever more rarely about guessed ones that still run.
func (b *books) askIfDue(leases []*placed) {
	var about []*renderer
	demand, isLarge, isDoubted := 0.0, false, false
	for _, r := range b.renderers {
		if slices.ContainsFunc(r.owners, func(owner *placed) bool { return !slices.Contains(leases, owner) }) {
			r.known, r.owners = unasked, nil // its context has been handed on
		}
		switch {
		case r.known == unasked && (r.busy() || r.unbilled >= worthAsking):
			about = append(about, r)
			demand, isLarge = demand+r.demand, isLarge || r.unbilled >= worthAsking
		case r.known == guessed && (r.busy() || r.unbilled > 0):
			about, isDoubted = append(about, r), true
		}
	}
	now, isNew := time.Now(), isLarge || isGreedy(demand, 1)
	isDue := isNew || isDoubted && now.After(b.again)
	if b.answers != nil || !isDue {
		return
	}
	if isNew {
		b.began = now
	}
	b.again = now.Add(now.Sub(b.began))
	answers := make(chan ownership, 1)
	b.answers = answers
	b.member.pool.workers.Go(func() { answers <- askPages(b.member.ctx, leases, about) })
}

func askPages(ctx context.Context, leases []*placed, about []*renderer) ownership {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	pids, silent := make([][]int, len(leases)), make([]int, len(leases))
	var asking sync.WaitGroup
	for i, l := range leases {
		asking.Go(func() { pids[i], silent[i] = l.scope.Renderers(ctx) })
	}
	asking.Wait()
	found := ownership{about: about, owners: map[int]*placed{}}
	for i, l := range leases {
		for _, pid := range pids[i] {
			found.owners[pid] = l
		}
		if silent[i] > 0 {
			found.silent = append(found.silent, l)
		}
	}
	return found
}

func (b *books) hearAnswers() {
	select {
	case found := <-b.answers:
		b.answers = nil
		for _, r := range found.about {
			r.known, r.owners = guessed, narrow(r.owners, found.silent)
		}
		for pid, owner := range found.owners {
			if r := b.renderers[pid]; r != nil {
				r.known, r.owners = named, []*placed{owner}
			}
		}
	default:
	}
}

// narrow keeps the suspects that are still silent. If there are none, the last guess was wrong.
func narrow(suspects, silent []*placed) []*placed {
	still := slices.DeleteFunc(slices.Clone(suspects), func(l *placed) bool { return !slices.Contains(silent, l) })
	if len(still) == 0 {
		return silent
	}
	return still
}
