package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Command says what to run.
type Command struct {
	Path string
	Args []string
	Env  []string // NAME=value, on top of the test's own environment without its broker and proxy settings
	Dir  string
}

// Process is a running or finished Command, in a process group of its own.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

var (
	goCrash = regexp.MustCompile(
		`(?m)^(WARNING: DATA RACE|panic: |fatal error: )|http: panic serving|recovered from a panic`)
	outsideSettings = regexp.MustCompile(`(?i)^(BROKER_\w+|\w+_PROXY)=`)
)

// Start starts the command. When the test ends the process is stopped, and its output is shown if the test failed.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(c.Path, c.Args...), done: make(chan struct{})}
	p.cmd.Dir = c.Dir
	p.cmd.Env = slices.Concat(
		slices.DeleteFunc(os.Environ(), outsideSettings.MatchString),
		// By default each exit takes a second, and a small machine would run one thread, which hides races.
		[]string{"GORACE=atexit_sleep_ms=0", "GOMAXPROCS=2"},
		c.Env)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.SysProcAttr = childAttributes()
	p.cmd.WaitDelay = time.Second // an orphan may keep the output open
	started := make(chan error)
	go func() {
		defer close(p.done)
		runtime.LockOSThread() // Linux signals a child when the thread that started it ends
		defer runtime.UnlockOSThread()
		started <- p.cmd.Start()
		_ = p.cmd.Wait() // Wait reports the exit code
	}()
	Check(t, <-started)
	t.Cleanup(p.cleanUp)
	return p
}

func (p *Process) cleanUp() {
	p.Signal(syscall.SIGCONT)
	p.Signal(syscall.SIGTERM)
	if !wait.AtMost(Patience, p.done) {
		p.t.Errorf("%v did not exit on SIGTERM", p)
		p.Signal(syscall.SIGQUIT) // a Go program prints its stacks
		time.Sleep(time.Second)
		p.KillGroup()
	}
	stderr := p.Stderr()
	if at := goCrash.FindStringIndex(stderr); at != nil {
		p.t.Errorf("%v crashed or raced:\n%s", p, stderr[at[0]:])
	} else if out := p.Stdout() + stderr; p.t.Failed() && out != "" {
		p.t.Logf("output of %v:\n%s", p, tail(out))
	}
}

func (p *Process) String() string {
	return strings.Join(append([]string{filepath.Base(p.cmd.Path)}, p.cmd.Args[1:]...), " ")
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout is what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal sends a signal to the process alone, if it still runs.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL to the process alone, and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// KillGroup sends SIGKILL to the process and its children, as a CI runner does, and waits for the process.
func (p *Process) KillGroup() {
	_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
	<-p.done
}

// Exited reports whether the process has finished.
func (p *Process) Exited() bool { return wait.IsOver(p.done) }

// Wait waits for the process and returns its exit code, which is -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	Receive(p.t, "the exit of "+p.String(), p.done)
	return p.cmd.ProcessState.ExitCode()
}

// Succeeds waits for exit code 0 and returns stdout, trimmed.
func (p *Process) Succeeds() string {
	p.t.Helper()
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("%v: exit code %d", p, code)
	}
	return strings.TrimSpace(p.Stdout())
}

// Fails waits for an exit code above 0, and for every part on stderr.
func (p *Process) Fails(parts ...string) {
	p.t.Helper()
	if code := p.Wait(); code <= 0 {
		p.t.Errorf("%v: exit code %d, want a failure", p, code)
	}
	Contains(p.t, "stderr of "+p.String(), p.Stderr(), parts...)
}

// AwaitStdout waits for a regular expression on stdout, and returns the match.
func (p *Process) AwaitStdout(pattern string) string {
	p.t.Helper()
	return p.await(&p.stdout, pattern)
}

// AwaitStderr waits for a regular expression on stderr, and returns the match.
func (p *Process) AwaitStderr(pattern string) string {
	p.t.Helper()
	return p.await(&p.stderr, pattern)
}

func (p *Process) await(out *output, pattern string) (match string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	Until(p.t, pattern+" from "+p.String(), func() bool {
		exited := p.Exited()
		if match = re.FindString(out.String()); match == "" && exited {
			p.t.Fatalf("%v exited with code %d before it wrote %q", p, p.Wait(), pattern)
		}
		return match != ""
	})
	return match
}

// output collects a stream while the test reads it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Node starts a script with the project's Node.js packages at hand.
func Node(t testing.TB, script string, args ...string) *Process {
	t.Helper()
	_, err := os.Stat(script) // also tells go test that the result depends on the script
	Check(t, err)
	return Command{Path: "node", Args: append([]string{script}, args...)}.Start(t)
}
