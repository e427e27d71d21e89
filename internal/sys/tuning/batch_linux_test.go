package tuning

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAChildIsScheduledAsBatchWork(t *testing.T) {
	ForThroughput()
	child := exec.CommandContext(t.Context(), "true")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	attributes, err := unix.SchedGetAttr(child.Process.Pid, 0) // it is there until it is waited for
	if err != nil || attributes.Policy != unix.SCHED_BATCH {
		t.Errorf("the child has %+v, %v", attributes, err)
	}
	if err := child.Wait(); err != nil {
		t.Error(err)
	}
}
