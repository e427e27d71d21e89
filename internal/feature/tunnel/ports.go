package tunnel

import (
	"fmt"
	"net"
	"sync"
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
	mu      sync.Mutex
	open    map[uint16]int // the same number may be bound on two addresses
	resting map[uint16]time.Time
}

func portOf(listener *net.TCPListener) uint16 {
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func (p *ports) listen(host string) (*net.TCPListener, error) {
	for range listenAttempts {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(host)})
		if err != nil {
			return nil, fmt.Errorf("opening a context's proxy: %w", err)
		}
		if p.claim(portOf(listener)) {
			return listener, nil
		}
		defer listener.Close() // until then the system cannot offer it again
	}
	return nil, fmt.Errorf("opening a context's proxy: the free ports were all in use within the last %s", rest)
}

func (p *ports) claim(port uint16) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.resting[port]) {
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
