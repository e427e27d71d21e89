package sessions

import (
	"container/list"
	"time"
)

// recent is a map that forgets: an entry goes when it is older than keep, or when limit newer ones have come.
type recent[K comparable, V any] struct {
	keep  time.Duration
	limit int
	index map[K]*list.Element
	order list.List // of memo, oldest first
}

type memo[K comparable, V any] struct {
	key     K
	value   V
	expires time.Time
}

func (r *recent[K, V]) put(key K, value V) {
	r.take(key)
	r.index[key] = r.order.PushBack(memo[K, V]{key, value, time.Now().Add(r.keep)})
}

func (r *recent[K, V]) get(key K) (value V, ok bool) {
	r.prune()
	if element := r.index[key]; element != nil {
		return element.Value.(memo[K, V]).value, true
	}
	return value, false
}

// take is get, and forgets the entry.
func (r *recent[K, V]) take(key K) (V, bool) {
	value, ok := r.get(key)
	if ok {
		r.remove(key)
	}
	return value, ok
}

func (r *recent[K, V]) remove(key K) {
	r.order.Remove(r.index[key])
	delete(r.index, key)
}

func (r *recent[K, V]) prune() {
	for r.order.Len() > 0 {
		oldest := r.order.Front().Value.(memo[K, V])
		if r.order.Len() <= r.limit && time.Now().Before(oldest.expires) {
			return
		}
		r.remove(oldest.key)
	}
}
