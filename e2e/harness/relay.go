package harness

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay passes TCP connections on to an address, and can break them as a network does.
type Relay struct {
	Addr string // where it listens

	mu    sync.Mutex
	links []*link
}

type link struct {
	ends   [2]net.Conn
	frozen atomic.Bool
}

// NewRelay listens on loopback and relays to target.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	r := &Relay{Addr: listener.Addr().String()}
	var accepting, copying sync.WaitGroup
	accepting.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			l := &link{ends: [2]net.Conn{near, far}}
			r.mu.Lock()
			r.links = append(r.links, l)
			r.mu.Unlock()
			copying.Go(func() { l.copy(near, far) })
			copying.Go(func() { l.copy(far, near) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		r.Cut()
		copying.Wait()
	})
	return r
}

// Cut closes the connections that are open now. New ones work.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.links {
		l.close()
	}
	r.links = nil
}

// Freeze makes the connections that are open now lose all data, and tells neither end. New ones work.
func (r *Relay) Freeze() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.links {
		l.frozen.Store(true)
	}
}

func (l *link) copy(to io.Writer, from io.Reader) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if l.frozen.Load() {
			if err != nil {
				return
			}
			continue
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			l.close()
			return
		}
	}
}

func (l *link) close() {
	l.ends[0].Close()
	l.ends[1].Close()
}
