package attach

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/browserbroker/browserbroker/internal/testkit/testbrowser"
)

// members lists the live processes of a group.
func members(group int) (pids []string) {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, _ := os.ReadFile(path)
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > 2 && fields[0] != "Z" && fields[2] == strconv.Itoa(group) {
			pids = append(pids, filepath.Base(filepath.Dir(path)))
		}
	}
	return pids
}

func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "browser")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func profilesIn(state string) []string {
	return must(filepath.Glob(filepath.Join(state, "browsers", "*")))
}

func TestLaunch(t *testing.T) {
	for name, path := range map[string]string{"shell": testbrowser.HeadlessShell(t), "full": testbrowser.Chromium(t)} {
		t.Run(name, func(t *testing.T) {
			// Both paths are too long for a Unix socket.
			state, record := filepath.Join(t.TempDir(), strings.Repeat("long ", 25)), t.TempDir()
			wrapper := script(t, fmt.Sprintf(`printf %%s "$TMPDIR" >%s/temp; env >%[1]s/env; %s "$@"`, record, path))
			t.Setenv("TMPDIR", state)
			t.Setenv("BROKER_TOKEN", "hush")
			var log bytes.Buffer
			c := open(t, must(NewLauncher(LaunchOptions{
				Path: wrapper, StateDir: state, Flags: []string{"--user-agent=extra"},
				Log: slog.New(slog.NewTextHandler(&log, nil)),
			})))
			if warned := strings.Count(log.String(), "--no-sandbox") == 1; warned != (os.Geteuid() == 0) {
				t.Errorf("log: %q", &log)
			}
			if pages := c.pages(); len(pages) != 0 {
				t.Errorf("it starts with pages: %q", pages)
			}
			c.checkFidelity()
			got := c.evaluate(c.newPage("about:blank"), "navigator.userAgent + ' ' + matchMedia('(hover)').matches")
			if got != "extra true" {
				t.Errorf("user agent and hover: %v", got)
			}
			if bytes.Contains(must(os.ReadFile(record+"/env")), []byte("BROKER_TOKEN")) {
				t.Error("the browser inherited BROKER_TOKEN")
			}
			if err := c.Write([]byte("{}\x00{}")); !errors.Is(err, errNUL) {
				t.Errorf("writing a NUL: %v", err)
			}
			if len(profilesIn(state)) != 1 || len(members(c.PID)) < 3 {
				t.Fatalf("profiles %q, processes %q", profilesIn(state), members(c.PID))
			}

			if err := errors.Join(syscall.Kill(-c.PID, syscall.SIGSTOP), c.Close()); err != nil {
				t.Fatal(err)
			}
			if left := profilesIn(state); left != nil {
				t.Errorf("profiles left: %q", left)
			}
			if _, err := os.Stat(string(must(os.ReadFile(record + "/temp")))); !os.IsNotExist(err) {
				t.Errorf("temporary folder left: %v", err)
			}
			eventually(t, "processes gone", func() bool { return members(c.PID) == nil })
		})
	}
}

func TestLaunchWithOtherFlagsAndCrash(t *testing.T) {
	state := t.TempDir()
	launcher := must(NewLauncher(LaunchOptions{Path: testbrowser.HeadlessShell(t), StateDir: state,
		Flags: []string{"--user-agent=extra"}}))
	first, second := open(t, launcher), open(t, launcher.With(Spec{Flags: []string{"--force-device-scale-factor=2"}}))
	const probe = `document.write('<div id=d style="overflow:scroll">');
		[navigator.userAgent, devicePixelRatio, d.offsetWidth > d.clientWidth].join()`
	if got := second.evaluate(second.newPage("about:blank"), probe); got != "extra,2,true" {
		t.Errorf("user agent, scale and scroll bars with other flags: %v", got)
	}
	if err := syscall.Kill(second.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	wantError(t, second.end(), "the browser exited", "killed")
	if got := first.evaluate(first.newPage("about:blank"), probe); got != "extra,1,false" {
		t.Errorf("user agent, scale and scroll bars by default: %v", got)
	}
	if _, err := tryOpen(t, launcher.With(Spec{Flags: []string{"--user-data-dir=/x"}})); !errors.Is(err, ErrHopeless) {
		t.Errorf("a forbidden flag: %v", err)
	}
}

func TestLaunchFailures(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		limit  time.Duration
		want   []string
	}{
		"exit": {"echo 'libnss3.so: cannot open' >&2; exit 127", patience, []string{"exit status 127", "libnss3.so"}},
		"sandbox": {"echo 'FATAL: No usable sandbox!' >&2; seq -f '#%g frame' 40; exit 1", patience,
			[]string{"FATAL", "--browser-flag=--no-sandbox"}},
		"silence": {"sleep 600", 100 * time.Millisecond, []string{"did not answer"}},
	} {
		t.Run(name, func(t *testing.T) {
			state := t.TempDir()
			ctx, cancel := context.WithTimeout(t.Context(), test.limit)
			defer cancel()
			_, err := must(NewLauncher(LaunchOptions{Path: script(t, test.script), StateDir: state})).Open(ctx)
			wantError(t, err, test.want...)
			if left := profilesIn(state); left != nil {
				t.Errorf("profiles left: %q", left)
			}
		})
	}
}

// The test binary runs itself in the broker's role.
func TestHungBrowserEndsWithKilledBroker(t *testing.T) {
	if state := os.Getenv("ATTACH_TEST_STATE"); state != "" {
		fmt.Println(open(t, must(NewLauncher(LaunchOptions{Path: os.Getenv("ATTACH_TEST_BROWSER"), StateDir: state}))).PID)
		time.Sleep(patience)
		return
	}
	state := t.TempDir()
	neighbour := open(t, must(NewLauncher(LaunchOptions{Path: testbrowser.HeadlessShell(t), StateDir: state})))
	kept := profilesIn(state)
	broker := exec.Command("/bin/sh", "-c", `ulimit -Sn 256; exec "$0" -test.run="^$1$"`, os.Args[0], t.Name())
	// The wrapper does not exec, and ignores the hang-up that a stopped orphan gets.
	broker.Env = append(os.Environ(), "ATTACH_TEST_STATE="+state,
		"ATTACH_TEST_BROWSER="+script(t, "trap '' HUP; "+testbrowser.HeadlessShell(t)+` "$@"; sleep 600`))
	output := must(broker.StdoutPipe())
	if err := broker.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = broker.Process.Kill(), broker.Wait() }()
	pid := must(strconv.Atoi(strings.TrimSpace(must(bufio.NewReader(output).ReadString('\n')))))

	limits := regexp.MustCompile(`open files +(\d+) +(\d+)`).FindSubmatch(must(os.ReadFile(fmt.Sprintf("/proc/%d/limits",
		pid))))
	if soft, hard := must(strconv.Atoi(string(limits[1]))), must(strconv.Atoi(string(limits[2]))); soft < hard-1 {
		t.Errorf("the browser may open %d files of %d", soft, hard)
	}
	if err := errors.Join(syscall.Kill(-pid, syscall.SIGSTOP), broker.Process.Kill()); err != nil {
		t.Fatal(err)
	}
	eventually(t, "processes gone", func() bool { return members(pid) == nil })
	eventually(t, "only its profile gone", func() bool { return slices.Equal(profilesIn(state), kept) })
	neighbour.newPage("about:blank")
}
