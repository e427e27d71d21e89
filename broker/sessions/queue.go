package sessions

import (
	"cmp"
	"slices"
)

// queue holds the waiting claims in order of arrival.
type queue []*claim

func (q queue) search(c *claim) (index int, found bool) {
	index, found = slices.BinarySearchFunc(q, c, func(a, b *claim) int { return cmp.Compare(a.serial, b.serial) })
	// A withdrawn claim shares its serial with the retry that took its place.
	return index, found && q[index] == c
}

// position counts from 1. It is 0 for a claim that is not waiting.
func (q queue) position(c *claim) int {
	if i, found := q.search(c); found {
		return i + 1
	}
	return 0
}

func (q *queue) insert(c *claim) {
	i, _ := q.search(c)
	*q = slices.Insert(*q, i, c)
}

func (q *queue) remove(c *claim) bool {
	i, found := q.search(c)
	if found {
		*q = slices.Delete(*q, i, i+1)
	}
	return found
}
