package sessions

import (
	"cmp"
	"slices"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// line holds one tenant's waiting claims in order of arrival.
type line []*claim

func (l line) search(c *claim) (index int, found bool) {
	index, found = slices.BinarySearchFunc(l, c, func(a, b *claim) int { return cmp.Compare(a.serial, b.serial) })
	// A withdrawn claim shares its serial with the retry that took its place.
	return index, found && l[index] == c
}

// head is the first claim that can be tried. One that needs a browser which is not to be had keeps its place, but does
// not hold up those who need another.
func (l line) head() *claim {
	for _, c := range l {
		if c.passOver == nil || wait.IsOver(c.passOver) {
			return c
		}
	}
	return nil
}

// queue is the tenants' lines. Free capacity goes to the tenant that holds the least, so that long leases buy no
// larger share than short ones; tenants that hold as much take turns. Its cost grows with the waiting tenants alone.
type queue struct {
	tenants []*tenant // those with a line
	length  int
}

func (q *queue) insert(c *claim) {
	t := c.tenant
	if len(t.line) == 0 {
		q.tenants = append(q.tenants, t)
	}
	i, _ := t.line.search(c)
	t.line = slices.Insert(t.line, i, c)
	q.length++
	t.publish()
}

func (q *queue) remove(c *claim) bool {
	t := c.tenant
	i, found := t.line.search(c)
	if !found {
		return false
	}
	t.line = slices.Delete(t.line, i, i+1)
	if len(t.line) == 0 {
		q.tenants = slices.DeleteFunc(q.tenants, func(other *tenant) bool { return other == t })
	}
	q.length--
	t.publish()
	return true
}

// turn orders waiting tenants that hold as much.
func turn(a, b *tenant) int {
	return cmp.Or(cmp.Compare(a.served, b.served), cmp.Compare(a.line[0].serial, b.line[0].serial))
}

// next is the claim to serve now, or nil.
func (q *queue) next() (best *claim) {
	for _, t := range q.tenants {
		if t.servable() == 0 || best != nil && cmp.Or(cmp.Compare(t.used(), best.tenant.used()), turn(t, best.tenant)) > 0 {
			continue
		}
		best = cmp.Or(t.line.head(), best)
	}
	return best
}

// position is when c would be served if capacity were added now, from 1, and how many of its own tenant are before it.
// It is 0 for a claim that is not waiting.
func (q *queue) position(c *claim) (position, ahead int) {
	ahead, found := c.tenant.line.search(c)
	if !found {
		return 0, 0
	}
	position = ahead + 1
	for _, other := range q.tenants {
		if other == c.tenant {
			continue
		}
		lead := c.tenant.used() + ahead - other.used()
		if turn(other, c.tenant) < 0 {
			lead++
		}
		position += min(max(lead, 0), other.servable())
	}
	return position, ahead
}

// surplus is the claim to turn away when c has overfilled the queue: the last of the longest line, so that one tenant
// cannot keep the others out.
func (q *queue) surplus(c *claim) *claim {
	longest := slices.MaxFunc(q.tenants, func(a, b *tenant) int { return cmp.Compare(len(a.line), len(b.line)) }).line
	if len(longest) > len(c.tenant.line) {
		return longest[len(longest)-1]
	}
	return c
}
