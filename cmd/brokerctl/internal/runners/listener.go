package runners

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/browserbroker/browserbroker/devtools"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/marks"
)

// Listener gives one lease its marks. A mark that was written before a command was sent reaches the lease before it.
type Listener struct {
	feed    *Feed
	worker  string
	masks   bool
	deliver func(mark []byte)
	wake    chan struct{}
	stop    func()

	delivering sync.Mutex
	mu         sync.Mutex
	pending    [][]byte
}

// Listen begins with the mark of the test that is running. masks says that the lease reports a test's error itself.
// deliver returns when the mark is sure to take effect before later commands. Close must follow.
func (f *Feed) Listen(worker string, masks bool, deliver func(mark []byte)) *Listener {
	l := &Listener{feed: f, worker: worker, masks: masks, deliver: deliver, wake: make(chan struct{}, 1)}
	l.stop = wait.Background(func(ctx context.Context) {
		for wait.On(ctx, l.wake) {
			l.Flush()
		}
	})
	f.read()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners[l] = struct{}{}
	if current := cmp.Or(f.running[worker], f.running[""]); current != nil {
		current.leases++
		l.add(current.mark())
	}
	return l
}

func (l *Listener) add(mark []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, mark)
	wait.Offer(l.wake, struct{}{})
}

// Flush delivers all that has been written so far. Call it before each of the client's commands.
func (l *Listener) Flush() {
	l.feed.read()
	l.delivering.Lock()
	defer l.delivering.Unlock()
	l.mu.Lock()
	pending := l.pending
	l.pending = nil
	l.mu.Unlock()
	for _, mark := range pending {
		l.deliver(mark)
	}
}

// Close is for before the lease's release. It can be called twice.
func (l *Listener) Close() {
	l.feed.read()
	l.feed.mu.Lock()
	delete(l.feed.listeners, l)
	l.feed.mu.Unlock()
	l.stop()
	l.Flush()
}

// Conn adds a worker's marks to the only connection of a lease.
func (f *Feed) Conn(conn devtools.Conn, worker string) devtools.Conn {
	marked := &marks.Conn{Conn: conn}
	deliver := func(mark []byte) { _ = marked.Mark(context.Background(), mark) } // the client hears of an end
	listener := f.Listen(worker, true, deliver)
	return &markedConn{listener.Before(marked), listener}
}

// Before has each command on a connection wait for the marks before it.
func (l *Listener) Before(conn devtools.Conn) devtools.Conn { return flushing{conn, l} }

type flushing struct {
	devtools.Conn
	listener *Listener
}

func (c flushing) Send(ctx context.Context, command []byte) error {
	c.listener.Flush()
	return c.Conn.Send(ctx, command)
}

type markedConn struct {
	devtools.Conn
	listener *Listener
}

// lastMarksTime is how long marks may hold up a connection's closing, which frees one that waits for a cut to heal.
const lastMarksTime = time.Second

func (c *markedConn) Close() error {
	defer time.AfterFunc(lastMarksTime, func() { _ = c.Conn.Close() }).Stop()
	c.listener.Close()
	return c.Conn.Close()
}
