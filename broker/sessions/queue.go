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

func (c *claim) job() string { return c.spec.Options.JobID }

// need is how much free capacity the claim takes: none if its job has an idle slot for it.
func (c *claim) need() int {
	load := c.tenant.jobs[c.job()]
	if c.wanted > 0 {
		return max(0, c.wanted-load.leases)
	}
	return 1 - min(1, load.idle())
}

// ready is false while the claim needs a browser that is not to be had. It keeps its place then, but holds nobody up.
func (c *claim) ready() bool { return c.passOver == nil || wait.IsOver(c.passOver) }

// ofRunningJob claims pass a job that waits for its slots, since it may be waiting for their job to end.
func (c *claim) ofRunningJob() bool { return c.wanted == 0 && c.tenant.jobs[c.job()].slots != nil }

// head is the first of a tenant's claims that can be tried. heldUp says that a job waits before all of them.
func (t *tenant) head(heldUp bool, free int) *claim {
	if t.room() <= 0 {
		return nil
	}
	for _, c := range t.line {
		switch {
		case !c.ready() || heldUp && !c.ofRunningJob():
		case c.stalled && c.need() > min(free, t.room()):
		case c.need() > t.room():
			heldUp = true
		default:
			return c
		}
	}
	return nil
}

// queue is the tenants' lines. Free capacity goes to the tenant that holds the least, so that long leases buy no
// larger share than short ones; tenants that hold as much take turns.
type queue struct {
	tenants []*tenant // those with a line
	length  int
	// gathering is a job whose turn has come. What is freed stays free until it has enough, or it could starve.
	gathering *claim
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
	if q.gathering == c {
		q.gathering = nil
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
func (q *queue) next(free int) *claim {
	if c := q.withSlot(); c != nil || free <= 0 {
		return c
	}
	if c := q.gathering; c != nil && (c.stalled || c.need() > c.tenant.room()) {
		q.gathering = nil // free capacity is no longer all that it lacks
	}
	if q.gathering == nil {
		c := q.fairest(false, free)
		if c == nil || c.need() <= free {
			return c
		}
		q.gathering = c
	}
	if c := q.gathering; c.need() <= free {
		return c
	}
	return q.fairest(true, free)
}

// withSlot finds a claim that its job has made room for.
func (q *queue) withSlot() *claim {
	for _, t := range q.tenants {
		if len(t.jobs) == 0 || t.Quota > 0 && t.used() >= t.Quota {
			continue
		}
		if i := slices.IndexFunc(t.line, func(c *claim) bool { return c.need() == 0 && c.ready() }); i >= 0 {
			return t.line[i]
		}
	}
	return nil
}

func (q *queue) fairest(heldUp bool, free int) (best *claim) {
	for _, t := range q.tenants {
		if best == nil || cmp.Or(cmp.Compare(t.share(), best.tenant.share()), turn(t, best.tenant)) <= 0 {
			best = cmp.Or(t.head(heldUp, free), best)
		}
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
		lead := c.tenant.share() + ahead - other.share()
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
