package sessions

import (
	"container/list"
	"testing"
	"time"
)

func TestRecentKeepsOnlyTheNewest(t *testing.T) {
	r := recent[int, int]{keep: time.Hour, limit: 3, index: map[int]*list.Element{}}
	for i := range 100 {
		r.put(i, i)
		r.put(0, i)
	}
	for key, want := range map[int]bool{0: true, 1: false, 97: false, 98: true, 99: true} {
		if _, ok := r.get(key); ok != want {
			t.Errorf("has %d: %v", key, ok)
		}
	}
	if len(r.index) != 3 || r.order.Len() != 3 {
		t.Errorf("it holds %d keys and %d entries", len(r.index), r.order.Len())
	}
}
