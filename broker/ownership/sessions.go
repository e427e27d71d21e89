package ownership

// Sessions records who has each CDP session. They form a tree, since a session ends with the one that attached it.
// It is not safe for concurrent use.
type Sessions[H any] struct{ nodes map[string]*node[H] }

type node[H any] struct {
	id       string
	holder   H
	parent   *node[H]
	children map[*node[H]]struct{}
}

// NewSessions makes a tree with only the root session, whose id is empty.
func NewSessions[H any](root H) *Sessions[H] {
	return &Sessions[H]{map[string]*node[H]{"": {holder: root, children: map[*node[H]]struct{}{}}}}
}

// Add records a session that was attached through parent, which must be known.
func (s *Sessions[H]) Add(id, parent string, holder H) {
	n := &node[H]{id: id, holder: holder, parent: s.nodes[parent], children: map[*node[H]]struct{}{}}
	s.nodes[id] = n
	n.parent.children[n] = struct{}{}
}

// Holder is who has a session.
func (s *Sessions[H]) Holder(id string) (holder H, ok bool) {
	if n := s.nodes[id]; n != nil {
		return n.holder, true
	}
	return holder, false
}

// Remove drops a session and all below it, and then reports each of them, children first.
func (s *Sessions[H]) Remove(id string, removed func(id string, holder H)) {
	n := s.nodes[id]
	if n == nil || n.parent == nil {
		return
	}
	delete(n.parent.children, n)
	for _, gone := range s.unlink(n, nil) {
		removed(gone.id, gone.holder)
	}
}

func (s *Sessions[H]) unlink(n *node[H], gone []*node[H]) []*node[H] {
	for child := range n.children {
		gone = s.unlink(child, gone)
	}
	delete(s.nodes, n.id)
	return append(gone, n)
}

// Len counts the sessions, without the root.
func (s *Sessions[H]) Len() int { return len(s.nodes) - 1 }
