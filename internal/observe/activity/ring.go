package activity

import (
	"slices"
	"sync/atomic"
)

// Budget is the memory that all recordings share. Past it they keep no new bodies, and less of everything else.
type Budget struct {
	Limit int64
	used  atomic.Int64
}

func (b *Budget) spent() bool { return b.used.Load() > b.Limit }

// squeeze is by how much a ring shrinks while the budget is spent.
const squeeze = 16

// ring keeps the latest items that fit a number of bytes.
type ring[T any] struct {
	budget  *Budget
	limit   int
	onDrop  func(T) // may be nil
	entries []*entry[T]
	bytes   int
	dropped int
}

type entry[T any] struct {
	item  T
	bytes int
}

// entryBytes stands for what an item takes besides its texts.
const entryBytes = 256

func (r *ring[T]) add(item T, bytes int) *entry[T] {
	e := &entry[T]{item: item}
	r.entries = append(r.entries, e)
	r.grow(e, entryBytes+bytes)
	return e
}

// grow is for an entry that is still in the ring. The newest is never dropped.
func (r *ring[T]) grow(e *entry[T], bytes int) {
	e.bytes += bytes
	r.count(bytes)
	for len(r.entries) > 1 && (r.bytes > r.limit || r.bytes > r.limit/squeeze && r.budget.spent()) {
		r.dropOldest()
	}
}

func (r *ring[T]) dropOldest() {
	oldest := r.entries[0]
	r.entries[0], r.entries = nil, r.entries[1:]
	r.dropped++
	r.release(oldest)
}

func (r *ring[T]) release(e *entry[T]) {
	r.count(-e.bytes)
	if r.onDrop != nil {
		r.onDrop(e.item)
	}
}

func (r *ring[T]) count(bytes int) {
	r.bytes += bytes
	r.budget.used.Add(int64(bytes))
}

func (r *ring[T]) clear() {
	for len(r.entries) > 0 {
		r.dropOldest()
	}
}

// items copies the last n.
func (r *ring[T]) items(n int) []T {
	entries := last(r.entries, n)
	items := make([]T, len(entries))
	for i, e := range entries {
		items[i] = e.item
	}
	return items
}

// remove takes out the items that match. They do not count as dropped.
func (r *ring[T]) remove(matches func(T) bool) {
	r.entries = slices.DeleteFunc(r.entries, func(e *entry[T]) bool {
		if !matches(e.item) {
			return false
		}
		r.release(e)
		return true
	})
}

// textSet is a ring that has no text twice.
type textSet struct {
	ring[string]
	has map[string]bool
}

func newTextSet(budget *Budget, limit int) *textSet {
	s := &textSet{has: map[string]bool{}}
	s.ring = ring[string]{budget: budget, limit: limit, onDrop: func(text string) { delete(s.has, text) }}
	return s
}

func (s *textSet) addAll(texts []string) {
	for _, text := range texts {
		if !s.has[text] {
			s.has[text] = true
			s.add(text, len(text))
		}
	}
}
