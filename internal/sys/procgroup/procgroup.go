// Package procgroup runs a command whose whole family of processes ends with this process, even if this one is killed
// and the command hangs.
package procgroup

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	outputKept = 16 << 10
	// outputWait bounds the wait for a process that has left the group and still holds its output open.
	outputWait = 2 * time.Second
)

// Group is a command and its descendants. When the command exits, the rest are killed.
type Group struct {
	cmd    *exec.Cmd
	output tail
	done   chan struct{}
}

// Start runs cmd, and takes over its Stdout and Stderr. The litter folders are removed if this process dies first.
func Start(cmd *exec.Cmd, litter ...string) (*Group, error) {
	output, childOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = childOutput, childOutput
	err = startLeader(cmd)
	_ = childOutput.Close()
	if err != nil {
		_ = output.Close()
		return nil, err
	}
	g := &Group{cmd: cmd, done: make(chan struct{})}
	dismiss, err := startWatchdog(g.PID(), litter)
	if err != nil {
		go g.wait(output, func() {})
		g.Kill()
		return nil, fmt.Errorf("cannot start the shell that ends it if this process is killed: %w", err)
	}
	go g.wait(output, dismiss)
	return g, nil
}

func (g *Group) wait(output *os.File, dismissWatchdog func()) {
	defer close(g.done)
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(&g.output, output) })
	_ = g.cmd.Wait()
	killGroup(g.PID())
	dismissWatchdog()
	// Every descendant holds the output open, so its end shows that all have gone, whoever their parent is now.
	_ = output.SetReadDeadline(time.Now().Add(outputWait))
	copying.Wait()
	_ = output.Close()
}

// PID is the id of the command's process, and of the group.
func (g *Group) PID() int { return g.cmd.Process.Pid }

// Done is closed when all the processes have gone.
func (g *Group) Done() <-chan struct{} { return g.done }

// Status says how the command ended. It is valid after Done.
func (g *Group) Status() string { return g.cmd.ProcessState.String() }

// Output is the end of what the processes have printed.
func (g *Group) Output() string { return g.output.String() }

// Kill ends all the processes and waits for them. It can be called twice.
func (g *Group) Kill() {
	_ = g.cmd.Process.Kill()
	<-g.done
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-outputKept):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
