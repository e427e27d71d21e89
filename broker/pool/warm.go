package pool

import "time"

// warmRetry is how soon warm contexts are tried again, when there was no room for one or it failed.
const warmRetry = time.Second

// keepWarm replaces the warm contexts that leases take, one at a time.
func (m *member) keepWarm(browser *Browser) {
	for {
		var retry <-chan time.Time
		if browser.Spares() < m.pool.Warm {
			if m.pool.hasRoomToSpare() && m.addSpare(browser) {
				continue
			}
			retry = time.After(warmRetry)
		}
		select {
		case <-browser.SpareTaken():
		case <-retry:
		case <-m.retiring:
			return
		case <-m.ctx.Done():
			return
		}
	}
}

func (m *member) addSpare(browser *Browser) bool {
	err := browser.AddSpare(m.ctx)
	if err != nil && m.ctx.Err() == nil {
		m.pool.Log.Debug("no warm context", "browser", m.id, "error", err)
	}
	return err == nil
}

func (p *Pool) hasRoomToSpare() bool {
	memory := p.ReadMemory()
	return memory.Available == 0 || memory.Available > 2*p.Memory.reserve(memory)
}
