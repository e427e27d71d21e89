package tunnel

import (
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// rest is how long a route's port stays unused after it. A disposed context may still have requests under way,
	// and they must not arrive at another lease's route.
	rest = time.Minute
	// listenAttempts bounds the search for a port that is not resting.
	listenAttempts = 64
)

// ports knows the ports of routes, and those that they have had lately.
type ports struct {
	mu        sync.Mutex
	open      map[uint16]int // the same number may be bound on two addresses
	resting   map[uint16]time.Time
	addresses atomic.Uint32 // of loopback, that have been given out
}

func portOf(listener *net.TCPListener) uint16 {
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func (p *ports) listen(at entrance) (*net.TCPListener, error) {
	if at.port != 0 {
		return p.listenOn(at.port)
	}
	for range listenAttempts {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(at.bind)})
		if err != nil {
			return nil, fmt.Errorf("opening a context's proxy: %w", err)
		}
		if p.claim(portOf(listener), true) {
			return listener, nil
		}
		defer listener.Close() // until then the system cannot offer it again
	}
	return nil, fmt.Errorf("opening a context's proxy: the free ports were all in use within the last %s", rest)
}

// listenOn takes a loopback address that no route has had lately, so it needs no rest.
func (p *ports) listenOn(port uint16) (*net.TCPListener, error) {
	const first, count = 0x7f01_0000, 0xfe_0000 // from 127.1.0.0
	ip := binary.BigEndian.AppendUint32(nil, first+p.addresses.Add(1)%count)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip, Port: int(port)})
	if err != nil {
		return nil, fmt.Errorf("opening a context's proxy: %w", err)
	}
	p.claim(port, false)
	return listener, nil
}

func (p *ports) claim(port uint16, unlessResting bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if unlessResting && time.Now().Before(p.resting[port]) {
		return false
	}
	if p.open == nil {
		p.open, p.resting = map[uint16]int{}, map[uint16]time.Time{}
	}
	delete(p.resting, port)
	p.open[port]++
	return true
}

func (p *ports) release(listener *net.TCPListener) {
	port := portOf(listener)
	p.mu.Lock()
	p.resting[port] = time.Now().Add(rest)
	p.mu.Unlock()
	_ = listener.Close()
	p.unclaim(port)
}

func (p *ports) unclaim(port uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[port]--
	if p.open[port] == 0 {
		delete(p.open, port)
	}
}

func (p *ports) isOpen(port uint16) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open[port] > 0
}
