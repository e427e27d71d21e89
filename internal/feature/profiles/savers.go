package profiles

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/broker/scope"
)

// savers knows the leases that will save a profile. A client's close returns before the save is done, and what its
// worker does next should find the new state.
type savers struct {
	mu sync.Mutex
	of map[ID][]*saver
}

type saver struct {
	lease context.Context
	saved chan struct{}
}

// add returns the function to call once the lease has been saved, or will not be. It can be called twice.
func (s *savers) add(lease context.Context, id ID) (done func()) {
	added := &saver{lease, make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.of == nil {
		s.of = map[ID][]*saver{}
	}
	s.of[id] = append(s.of[id], added)
	return sync.OnceFunc(func() {
		close(added.saved)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.of[id] = slices.DeleteFunc(s.of[id], func(other *saver) bool { return other == added })
		if len(s.of[id]) == 0 {
			delete(s.of, id)
		}
	})
}

// await waits for those of a profile's savers that have ended.
func (s *savers) await(id ID) {
	s.mu.Lock()
	ended := slices.DeleteFunc(slices.Clone(s.of[id]), func(other *saver) bool { return other.lease.Err() == nil })
	s.mu.Unlock()
	deadline := time.Now().Add(2 * scope.CloseDeadline)
	for _, other := range ended {
		select {
		case <-other.saved:
		case <-time.After(time.Until(deadline)):
		}
	}
}
