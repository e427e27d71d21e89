package sessions

// Requests counts the request ids in use.
func (m *Manager) Requests() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.requests)
}
