package pid1

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const roleVariable = "PID1_TEST_PROGRAM"

// TestMain turns the test binary into a supervised program when the variable names one.
func TestMain(m *testing.M) {
	program := programs[os.Getenv(roleVariable)]
	if program == nil {
		m.Run()
		return
	}
	if err := Supervise(); err != nil {
		panic(err)
	}
	time.AfterFunc(time.Minute, func() { panic("stuck") })
	os.Exit(program())
}

var programs = map[string]func() int{
	// Each shell leaves an orphan. A zombie can still be signalled, so the orphans are gone only once they are reaped.
	"orphans": func() int {
		for code := range 20 {
			shell := exec.Command("sh", "-c", "true & echo $!; exit "+strconv.Itoa(code))
			out, _ := shell.Output()
			orphan, err := strconv.Atoi(strings.TrimSpace(string(out)))
			if err != nil || shell.ProcessState.ExitCode() != code {
				panic(fmt.Sprintf("shell %d wrote %q and ended with %v", code, out, shell.ProcessState))
			}
			for syscall.Kill(orphan, 0) == nil {
				time.Sleep(time.Millisecond)
			}
		}
		return 42
	},
	"signals": func() int {
		signals := make(chan os.Signal, 8)
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1)
		fmt.Println("ready")
		for s := <-signals; s != syscall.SIGUSR1; s = <-signals {
			fmt.Println(s)
		}
		return 0
	},
	"killed": func() int {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // process 1 would survive this
		return 0
	},
}

// startAsFirst runs a program as process 1 of a new PID namespace.
func startAsFirst(t *testing.T, program string) (*exec.Cmd, io.Reader) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"="+program, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID, Setpgid: true}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return cmd, stdout
}

func wantExit(t *testing.T, cmd *exec.Cmd, want int) {
	t.Helper()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != want {
		t.Errorf("process 1 ended with %v, want exit code %d", err, want)
	}
}

func TestOrphansAreReapedAndChildrenKeepTheirStatus(t *testing.T) {
	cmd, _ := startAsFirst(t, "orphans")
	wantExit(t, cmd, 42)
}

func TestAKilledProgramShowsInTheExitCode(t *testing.T) {
	cmd, _ := startAsFirst(t, "killed")
	wantExit(t, cmd, 128+int(syscall.SIGKILL))
}

func TestEachSignalArrivesOnce(t *testing.T) {
	cmd, stdout := startAsFirst(t, "signals")
	lines := bufio.NewScanner(stdout)
	for _, step := range []struct {
		want   string
		target int
		send   syscall.Signal
	}{
		{"ready", cmd.Process.Pid, syscall.SIGTERM},
		{"terminated", -cmd.Process.Pid, syscall.SIGINT}, // to the group, as a terminal does
		{"interrupt", cmd.Process.Pid, syscall.SIGTERM},
		{"terminated", cmd.Process.Pid, syscall.SIGUSR1},
	} {
		if !lines.Scan() || lines.Text() != step.want {
			t.Fatalf("the program wrote %q, want %q", lines.Text(), step.want)
		}
		if err := syscall.Kill(step.target, step.send); err != nil {
			t.Fatal(err)
		}
	}
	if lines.Scan() {
		t.Errorf("one signal too many: %s", lines.Text())
	}
	wantExit(t, cmd, 0)
}
