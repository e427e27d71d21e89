package activity

import (
	"context"
	"sync"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// inboxBytes bounds the browser's messages that wait to be read.
const inboxBytes = 32 << 20

// inbox takes work out of the browser's handlers, which must not wait, to the one goroutine that owns a recording.
type inbox struct {
	wake    chan struct{}
	stopped chan struct{}

	mu     sync.Mutex
	tasks  []func()
	bytes  int
	lost   int
	closed bool
}

// startInbox runs each task through contain.
func startInbox(contain func(func())) *inbox {
	in := &inbox{wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go in.run(contain)
	return in
}

// post drops a task that holds bytes if too many wait. It reports whether the task will run.
func (in *inbox) post(bytes int, task func()) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return false
	}
	if bytes > 0 && in.bytes > 0 && in.bytes+bytes > inboxBytes {
		in.lost++
		return false
	}
	in.tasks, in.bytes = append(in.tasks, task), in.bytes+bytes
	wait.Offer(in.wake, struct{}{})
	return true
}

// ask returns what f does after all that was posted before, or the zero value if the inbox has closed or ctx ends.
func ask[T any](ctx context.Context, in *inbox, f func() T) (value T) {
	answer := make(chan T, 1)
	if in.post(0, func() {
		defer close(answer) // also after a panic
		answer <- f()
	}) {
		value = wait.Receive(ctx, answer)
	}
	return value
}

func (in *inbox) run(contain func(func())) {
	defer close(in.stopped)
	for range in.wake {
		in.mu.Lock()
		tasks := in.tasks
		in.tasks, in.bytes = nil, 0
		in.mu.Unlock()
		for _, task := range tasks {
			contain(task)
		}
	}
}

func (in *inbox) losses() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.lost
}

// close waits for the tasks that were posted.
func (in *inbox) close() {
	in.mu.Lock()
	if !in.closed {
		in.closed = true
		close(in.wake)
	}
	in.mu.Unlock()
	<-in.stopped
}
