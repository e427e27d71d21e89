package sessions

import (
	"sync"
	"time"
)

// EventKind is a step in a lease's life.
type EventKind string

// The steps, in order. A request that gets no lease has only Refused.
const (
	Refused  EventKind = "refused"
	Granted  EventKind = "granted"
	Ended    EventKind = "ended"
	Disposed EventKind = "disposed"
)

// Event is one step of one lease.
type Event struct {
	Kind    EventKind
	Time    time.Time
	Lease   Info  // for Refused, only its tenant and labels
	Refusal error // for Refused
}

// Events passes a Manager's events on. The zero value is ready for use, also before there is a Manager.
type Events struct {
	mu          sync.RWMutex
	subscribers map[*func(Event)]struct{}
}

// Subscribe has hear called with each later event: those of one lease in order, those of several at once. hear must
// not block, and is not called after cancel returns.
func (e *Events) Subscribe(hear func(Event)) (cancel func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.subscribers == nil {
		e.subscribers = map[*func(Event)]struct{}{}
	}
	e.subscribers[&hear] = struct{}{}
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.subscribers, &hear)
	}
}

// publish describes the lease only if somebody listens.
func (e *Events) publish(kind EventKind, describe func() Info, refusal error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if len(e.subscribers) == 0 {
		return
	}
	event := Event{kind, time.Now(), describe(), refusal}
	for hear := range e.subscribers {
		(*hear)(event)
	}
}
