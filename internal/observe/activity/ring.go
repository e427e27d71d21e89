package activity

import "sync/atomic"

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
	r.count(-oldest.bytes)
	r.dropped++
	if r.onDrop != nil {
		r.onDrop(oldest.item)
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
