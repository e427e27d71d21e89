package recycle

import (
	"crypto/rand"
	"fmt"
	"maps"
	"sync/atomic"
)

// idLength is that of Chrome's ids of contexts and targets, which are random and in upper-case hexadecimal.
const idLength = 32

type id [idLength]byte

// aliases pairs Chrome's id of each thing that has been recycled with the one that it has now. They are exchanged on
// the browser's connection, so the broker and its clients know only the new one, and an id of the last use finds
// nothing.
type aliases struct {
	pairs atomic.Pointer[map[id]id] // has both directions, and is replaced under the browser's lock
}

// rename gives a context or a target a new id.
func (s *Shelf) rename(old string) string {
	random := make([]byte, idLength/2)
	_, _ = rand.Read(random) // it never fails
	renamed := fmt.Sprintf("%X", random)
	s.aliases.replace(toID(old), toID(renamed))
	s.config.Host.Rename(old, renamed)
	return renamed
}

func toID(text string) (converted id) {
	copy(converted[:], text)
	return converted
}

func (a *aliases) all() map[id]id {
	if pairs := a.pairs.Load(); pairs != nil {
		return *pairs
	}
	return nil
}

func (a *aliases) replace(old, shown id) {
	pairs := map[id]id{}
	maps.Copy(pairs, a.all())
	chromes, renamedBefore := pairs[old]
	if !renamedBefore {
		chromes = old
	}
	delete(pairs, old)
	pairs[chromes], pairs[shown] = shown, chromes
	a.pairs.Store(&pairs)
}

func (a *aliases) drop(shown string) {
	if chromes, renamed := a.all()[toID(shown)]; renamed {
		pairs := maps.Clone(a.all())
		delete(pairs, chromes)
		delete(pairs, toID(shown))
		a.pairs.Store(&pairs)
	}
}

// swap exchanges each id for the other of its pair, in place, which serves both directions. It reads only one byte in
// idLength of a message, until that may be part of an id.
func (a *aliases) swap(message []byte) {
	pairs := a.all()
	if len(pairs) == 0 {
		return
	}
	for at := idLength - 1; at < len(message); at += idLength {
		if !isHex(message[at]) {
			continue
		}
		start := at
		for start > 0 && isHex(message[start-1]) {
			start--
		}
		for at < len(message) && isHex(message[at]) {
			at++
		}
		if at-start != idLength {
			continue
		}
		if other, ok := pairs[id(message[start:at])]; ok {
			copy(message[start:], other[:])
		}
	}
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'A' <= c && c <= 'F' }
