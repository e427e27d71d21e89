package recycle

import "testing"

func TestAClosedContextKeepsItsSparePage(t *testing.T) {
	for state, want := range map[State]bool{InUse: true, Parked: true, Wiping: false, Ready: false} {
		c := &Context{state: state, spare: &Target{}}
		if taken := c.TakeSpare() != nil; taken != want {
			t.Errorf("in state %d, the page was taken: %v", state, taken)
		}
	}
}
