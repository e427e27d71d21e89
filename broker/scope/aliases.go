package scope

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"
)

// aliases has the ids under which a lease's clients know what has been recycled. An id of the last use thus finds nothing.
type aliases struct{ all atomic.Pointer[[]alias] }

type alias struct{ upstream, shown []byte }

// rename gives a context or a target a new id, and drops the aliases of what has gone.
func (s *Scope) rename(id string) {
	if id == "" {
		return
	}
	b, random := s.browser, make([]byte, len(id)/2)
	_, _ = rand.Read(random) // it never fails
	renamed := slices.DeleteFunc(slices.Clone(s.clients.aliases.list()), func(a alias) bool {
		return string(a.upstream) == id || b.targets[string(a.upstream)] == nil && b.contexts[string(a.upstream)] == nil
	})
	s.clients.aliases.all.Store(new(append(renamed, alias{[]byte(id), fmt.Appendf(nil, "%X", random)})))
}

func (a *aliases) list() []alias {
	if all := a.all.Load(); all != nil {
		return *all
	}
	return nil
}

// swap exchanges each id for the other of its pair, in place, which serves both directions. The ids are random, so nothing
// else in a message looks like one.
func (a *aliases) swap(message []byte) {
	for _, pair := range a.list() {
		upstream, shown := find(message, pair.upstream), find(message, pair.shown)
		for _, at := range upstream {
			copy(message[at:], pair.shown)
		}
		for _, at := range shown {
			copy(message[at:], pair.upstream)
		}
	}
}

func find(message, id []byte) (places []int) {
	for from := 0; ; from += len(id) {
		i := bytes.Index(message[from:], id)
		if i < 0 {
			return places
		}
		from += i
		places = append(places, from)
	}
}
