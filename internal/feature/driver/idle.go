package driver

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// idleTimer fires when a session's client has been silent for a while. It does nothing unless it is started.
type idleTimer struct {
	mu       sync.Mutex
	timer    *time.Timer
	limit    time.Duration
	commands int // under way
}

func (t *idleTimer) start(limit time.Duration, fire func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.limit, t.timer = limit, time.AfterFunc(limit, fire)
}

func (t *idleTimer) stop() { t.count(+1) }

// pause is for the time of one command.
func (t *idleTimer) pause() (resume func()) {
	t.count(+1)
	return func() { t.count(-1) }
}

func (t *idleTimer) count(change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commands += change
	if t.timer != nil && t.commands == 0 {
		t.timer.Reset(t.limit)
	} else if t.timer != nil {
		t.timer.Stop()
	}
}

// heard counts what a client sends on a WebSocket as a sign of life.
type heard struct {
	http.ResponseWriter
	idle *idleTimer
}

func (h heard) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	listened := heardConn{conn, buffers.Reader, h.idle}
	return listened, bufio.NewReadWriter(bufio.NewReader(listened), buffers.Writer), nil
}

type heardConn struct {
	net.Conn
	in   io.Reader
	idle *idleTimer
}

func (c heardConn) Read(data []byte) (int, error) {
	defer c.idle.count(0)
	return c.in.Read(data)
}
