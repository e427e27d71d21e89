// Package relay stands for a network between two programs.
package relay

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Relay passes TCP connections on to an address, and can break them as a network does.
type Relay struct {
	Addr  string // where it listens
	Close func()

	roundTrip atomic.Int64

	mu    sync.Mutex
	links []*link
}

type link struct {
	ends   [2]net.Conn
	delay  time.Duration
	frozen atomic.Bool
}

// Listen listens on loopback and relays to target.
func Listen(target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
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
			l := &link{ends: [2]net.Conn{near, far}, delay: time.Duration(r.roundTrip.Load() / 2)}
			r.mu.Lock()
			r.links = append(r.links, l)
			r.mu.Unlock()
			copying.Go(func() { l.copy(near, far) })
			copying.Go(func() { l.copy(far, near) })
		}
	})
	r.Close = func() {
		_ = listener.Close()
		accepting.Wait()
		r.Cut()
		copying.Wait()
	}
	return r, nil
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

// Delay gives new connections a round trip time.
func (r *Relay) Delay(roundTrip time.Duration) { r.roundTrip.Store(int64(roundTrip)) }

// Freeze makes the connections that are open now lose all data, and tells neither end. New ones work.
func (r *Relay) Freeze() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.links {
		l.frozen.Store(true)
	}
}

func (l *link) copy(to io.Writer, from io.Reader) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(l.delay)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if l.frozen.Load() {
			continue
		}
		if _, err := to.Write(p.data); err != nil {
			l.close()
		}
	}
	if !l.frozen.Load() {
		l.close()
	}
}

func (l *link) close() {
	l.ends[0].Close()
	l.ends[1].Close()
}
