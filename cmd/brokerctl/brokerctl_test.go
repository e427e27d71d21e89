//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	v1 "github.com/browserbroker/browserbroker/gen/browserbroker/v1"
	"github.com/browserbroker/browserbroker/internal/testkit/fakebroker"
	"github.com/browserbroker/browserbroker/internal/testkit/testconn"
)

// TestMain lets the test binary be run as brokerctl.
func TestMain(m *testing.M) {
	if os.Getenv("BE_BROKERCTL") != "" {
		main()
	}
	os.Exit(m.Run())
}

func serve(t *testing.T, broker *fakebroker.Broker) (address string) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	broker.Serve(t, listener)
	return listener.Addr().String()
}

type process struct {
	*exec.Cmd
	t      *testing.T
	stdin  io.Closer
	stdout *bufio.Reader
	stderr strings.Builder
}

func start(t *testing.T, address string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), os.Args[0], args...), t: t}
	p.Env = []string{"BE_BROKERCTL=1", "TZ=Europe/Oslo", "BROKER_ADDR=" + address, "PATH=" + os.Getenv("PATH"),
		"GITHUB_JOB=e2e", "GITHUB_RUN_ID=7", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir()}
	p.stdin, _ = p.StdinPipe()
	stdout, _ := p.StdoutPipe()
	p.stdout, p.Stderr = bufio.NewReader(stdout), &p.stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *process) line() string {
	line, _ := p.stdout.ReadString('\n')
	return strings.TrimSpace(line)
}

// finish checks the exit code, and that stdout and stderr together hold the parts. It returns the rest of stdout.
func (p *process) finish(code int, parts ...string) string {
	p.t.Helper()
	_ = p.stdin.Close()
	stdout, _ := io.ReadAll(p.stdout)
	_ = p.Wait()
	output := string(stdout) + p.stderr.String()
	if got := p.ProcessState.ExitCode(); got != code || strings.Contains(output, "\x1b") {
		p.t.Errorf("%v exited with %d, want %d, and wrote %q", p.Args[1:], got, code, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			p.t.Errorf("%v did not write %q:\n%s", p.Args[1:], part, output)
		}
	}
	return string(stdout)
}

func hold(t *testing.T, address string, args ...string) (p *process, id, url string) {
	p = start(t, address, append([]string{"lease"}, args...)...)
	var line map[string]string
	if err := json.Unmarshal([]byte(p.line()), &line); err != nil {
		t.Fatal(err, p.finish(0))
	}
	return p, line["id"], line["cdpUrl"]
}

func TestLeaseSendsItsOptionsAndReleasesOnASignal(t *testing.T) {
	broker := &fakebroker.Broker{Admit: make(chan struct{})}
	close(broker.Admit)
	p, id, url := hold(t, serve(t, broker), "--worker", "w", "--label", "a=b=c,d", "--ttl", "1m", "--max-wait", "90s",
		"--expose", "db", "--expose", "api:8080",
		"--viewport", "800x600", "--user-agent", "UA", "--locale", "de-CH", "--time-zone", "Asia/Tokyo", "--borrow")
	got, want := proto.CloneOf(broker.Leases()[0].Acquire), &v1.Acquire{}
	err := prototext.Unmarshal([]byte(`max_wait {seconds: 90} options {
		labels [{key: "worker" value: "w"}, {key: "job" value: "e2e #7"}, {key: "a" value: "b=c,d"}]
		ttl {seconds: 60} borrow: true tunnel {expose: ["db", "api:8080"]} files: true
		worker_time_zone: "Europe/Oslo" evidence {}
		context {viewport {width: 800 height: 600} user_agent: "UA" locale: "de-CH" time_zone: "Asia/Tokyo"}}`), want)
	got.Options.Tunnel.Hosts = nil // this machine's
	if got.RequestId = ""; err != nil || !proto.Equal(got, want) || id != "lease-0" {
		t.Errorf("lease %s asked for %v (%v)", id, got, err)
	}
	socket := testconn.MustDial(t, url)
	socket.Call(t, "{}")
	_ = p.Process.Signal(syscall.SIGTERM)
	if last, err := socket.Recv(t.Context()); !strings.Contains(string(last), "released") {
		t.Errorf("the client was told %s, %v", last, err)
	}
	_ = socket.Close()
	if rest := p.finish(0, "position 3", `a notice\x1b[2J`); rest != "" {
		t.Errorf("more than one line: %q", rest)
	}
}

func TestListingAndRevoking(t *testing.T) {
	address := serve(t, &fakebroker.Broker{})
	start(t, address, "leases", "-o", "json").finish(0, `"leases": []`)
	first, _, _ := hold(t, address, "--worker", "evil\x1b[2J\nrow", "--label", "k=\u009b")
	second, id, _ := hold(t, address)
	start(t, address, "leases").finish(0, `evil\x1b[2J\nrow`, `k=\u009b`, id)
	start(t, address, "leases", "-o", "json").finish(0, `"k": "\u009b"`, id)
	start(t, address, "__complete", "revoke", "lease-").finish(0, "lease-0\tevil", id)
	start(t, address, "revoke", "none").finish(1, "LEASE_NOT_FOUND")
	start(t, address, "revoke", id, "-m", "make room").finish(0, "revoked "+id)
	second.finish(1, "lease ended (revoked): make room")
	_ = first.Process.Signal(syscall.SIGINT)
	first.finish(0)
}

func TestRunGivesEachConnectionALease(t *testing.T) {
	broker := &fakebroker.Broker{Browsers: []*v1.Browser{{Version: &v1.BrowserVersion{Product: "Fake/1"}}}}
	p := start(t, serve(t, broker), "run", "--", "sh", "-c", `echo $BROKER_CDP_URL; cat; exit 3`)
	url := p.line()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http"+url[2:]+"/json/version", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(response.Body)
	if _ = response.Body.Close(); !strings.Contains(string(body), "Fake/1") || len(broker.Leases()) > 0 {
		t.Errorf("discovery took %d leases and gave %s", len(broker.Leases()), body)
	}

	closed, revoked, kept := testconn.MustDial(t, url), testconn.MustDial(t, url), testconn.MustDial(t, url)
	_ = closed.Close()
	broker.Leases()[0].Ended()
	broker.Leases()[1].End(v1.EndReason_END_REASON_REVOKED, "make room")
	if last, err := revoked.Recv(t.Context()); !strings.Contains(string(last), "make room") {
		t.Errorf("the client was told %s, %v", last, err)
	}
	kept.Call(t, "{}")
	stdout := p.finish(3, "lease-1: lease ended (revoked): make room")
	if lines := strings.Count(p.stderr.String(), "\n"); stdout != "" || lines != 2 {
		t.Errorf("want the notice and the end alone, but got %q and %q", stdout, p.stderr.String())
	}
	broker.Leases()[2].Ended()
}

func TestRunReportsARefusal(t *testing.T) {
	p := start(t, serve(t, &fakebroker.Broker{Refuse: "QUEUE_FULL"}), "run", "sh", "-c", `echo $BROKER_CDP_URL; cat`)
	if _, err := testconn.Dial(t.Context(), p.line()); !strings.Contains(fmt.Sprint(err), "429") {
		t.Errorf("the client got %v", err)
	}
	p.finish(0, "no lease: refused for QUEUE_FULL")
}

func TestRunPassesOnSignalsAndExitCodes(t *testing.T) {
	address := serve(t, &fakebroker.Broker{})
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1} {
		p := start(t, address, "run", "--", "sh", "-c", "echo ready; exec sleep 60")
		p.line()
		_ = p.Process.Signal(signal)
		p.finish(128+int(signal), "never asked for a browser")
	}
	start(t, address, "run", "no-such-command").finish(127, "cannot run no-such-command")
	start(t, address, "run", "/dev/null").finish(126, "permission denied")
}

func TestStatusAndDoctorExplainABrowser(t *testing.T) {
	address := serve(t, &fakebroker.Broker{Browsers: []*v1.Browser{
		{Id: "a", Backend: "launch", Launched: true, Connected: true, Version: &v1.BrowserVersion{Product: "Fake/1"},
			Capabilities: &v1.Capabilities{Contexts: true, FileUrls: true}},
		{Id: "b", Backend: "cdp", Error: "nothing\x1b listens"},
	}})
	start(t, address, "status").finish(0, "0 of 8", "launch", "Fake/1", "the broker (launched", "contexts, file-urls",
		"someone else", `not connected: nothing\x1b listens`)
	start(t, address, "status", "-o", "json").finish(0, `"maxLeases": 8`)
	start(t, address, "doctor").finish(1, "ok    health", `nothing\x1b listens`, "--remote-debugging-port",
		"1 of 2 connected")
}

func TestMistakesGetClearErrors(t *testing.T) {
	t.Parallel()
	absent := "unix://" + filepath.Join(t.TempDir(), "none")
	for _, command := range []string{"lease", "leases", "status", "revoke x", "doctor"} {
		start(t, absent, strings.Fields(command)...).finish(1, "cannot reach a broker at "+absent, "--addr")
	}
	start(t, absent, "run", "--max-wait", "1ms", "true").finish(69, "cannot reach a broker at "+absent, "--addr")
	for command, want := range map[string]string{
		"run --slots 0 true":        "a number from 1",
		"run --fallback cloud true": "local or none",
		"usage --by worker":         "tenant, repository, job or day",
		"usage --since soon":        "such as 2027-01-31",
		"usage -o xls":              "table, csv or json",
		"run":                       "no command",
		"revoke":                    "revoke ID",
		"lease --viewport 800":      "WIDTHxHEIGHT",
		"lease --viewport 0x0":      "WIDTHxHEIGHT",
		"lease --ttl 30":            "such as 30s",
		"lease --max-wait -1s":      "above zero",
		"lease --label nothing":     "KEY=VALUE",
		"leases -o yaml":            "table or json",
		"lisa":                      "unknown command",
	} {
		start(t, absent, strings.Fields(command)...).finish(2, want, "--help")
	}
	start(t, absent, "status", "--addr", "http://host").finish(1, "HOST:PORT")
	start(t, absent, "completion", "bash").finish(0, "__brokerctl")
}
