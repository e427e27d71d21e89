package sessions

import (
	"context"
	"fmt"
	"time"

	"github.com/browserbroker/browserbroker/broker/lease"
	"github.com/browserbroker/browserbroker/internal/sys/wait"
	"github.com/browserbroker/browserbroker/internal/wire/refuse"
)

var (
	errDraining = refuse.Draining.Errorf("the broker is stopping and takes no new leases")
	endShutdown = lease.End{Reason: lease.Shutdown, Message: "the broker stopped"}
)

// Drain stops new leases and sends waiting workers away. Running leases go on. The channel is closed when the last
// of them has been disposed of.
func (m *Manager) Drain() <-chan struct{} {
	m.mu.Lock()
	defer m.unlock()
	if !wait.IsOver(m.drain) {
		close(m.drain)
		m.drainBegan = time.Now()
		m.metrics.Draining.Set(1)
	}
	for m.queue.length > 0 {
		line := m.queue.tenants[0].line
		c := line[len(line)-1]
		m.queue.remove(c)
		m.refuse(c, errDraining)
	}
	return m.drained
}

// Draining is closed when the drain starts.
func (m *Manager) Draining() <-chan struct{} { return m.drain }

// Shutdown ends every lease and waits for their disposal until ctx is done. The error counts those that were not
// confirmed. It can be called twice.
func (m *Manager) Shutdown(ctx context.Context) error {
	drained := m.Drain()
	m.mu.Lock()
	m.stopping = true
	for _, cancel := range m.opening {
		cancel()
	}
	for _, l := range m.leases {
		l.stop(endShutdown)
	}
	m.mu.Unlock()

	wait.On(ctx, drained)
	m.abandon()
	m.workers.Wait()
	if left := m.Status().Leases; left > 0 {
		return fmt.Errorf("the browser did not confirm the disposal of %d leases", left)
	}
	return nil
}
