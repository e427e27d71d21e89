// Package awake measures silence only by time in which this process ran. After a host has been paused, its peers have
// been paused too, or what they said is still waiting to be read.
package awake

import "time"

const (
	// step is the longest wait, so that a pause cannot hide in one.
	step = time.Second
	// slack is how late a timer may be on a host that is merely busy.
	slack = time.Second
)

// Clock is for one goroutine, which waits by After and asks Since when it wakes. The zero value is ready for use.
type Clock struct{ due, resumed time.Time }

// After is time.After, but it may deliver early.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	d = min(d, step)
	c.due = time.Now().Add(d)
	return time.After(d)
}

// Since is time.Since, but it counts from the end of the last pause if that is later.
func (c *Clock) Since(t time.Time) time.Duration {
	if !c.due.IsZero() && time.Since(c.due) > slack {
		c.resumed = time.Now()
	}
	c.due = time.Time{}
	return min(time.Since(t), time.Since(c.resumed))
}
