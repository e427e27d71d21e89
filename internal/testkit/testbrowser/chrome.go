package testbrowser

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Options configure StartChrome.
type Options struct {
	Binary  string   // the headless shell by default, or full Chromium if Headed
	Port    int      // a free one by default
	Profile string   // the user data directory; a temporary one by default
	Args    []string // more flags
	Headed  bool     // with windows, on an X server of its own
}

// Server is a running browser or Playwright server that the broker does not own.
type Server struct {
	URL  string // of its WebSocket
	Port int
	PID  int // of its first process, which leads its process group
	// Kill ends it at once, and waits until its port is free. It can be called twice.
	Kill func()
}

var listening = regexp.MustCompile(`(?i)listening on (ws://\S+)\s`)

func serve(t testing.TB, cmd *exec.Cmd) *Server {
	t.Helper()
	group, address := start(t, cmd, listening)
	host := netip.MustParseAddrPort(strings.Split(address, "/")[2])
	return &Server{URL: address, Port: int(host.Port()), PID: group.PID(), Kill: sync.OnceFunc(func() {
		group.Kill()
		awaitClosed(host.String())
	})}
}

// awaitClosed waits for the system, which may close a dead process's sockets after its output.
func awaitClosed(address string) {
	for range 500 {
		conn, err := net.Dial("tcp", address)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return
		}
		if err == nil {
			_ = conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// StartChrome starts a browser with a debugging port and one blank tab.
func StartChrome(t testing.TB, options Options) *Server {
	t.Helper()
	if options.Binary == "" && options.Headed {
		options.Binary = Chromium(t)
	} else if options.Binary == "" {
		options.Binary = HeadlessShell(t)
	}
	if options.Profile == "" {
		options.Profile = tempDir(t)
	}
	cmd := exec.Command(options.Binary,
		"--remote-debugging-port="+strconv.Itoa(options.Port), "--user-data-dir="+options.Profile,
		"--no-first-run", "--password-store=basic", "--use-mock-keychain", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
		"--disable-features=NetworkTimeServiceQuerying,OptimizationHints,MediaRouter,AimEnabled,PreconnectToSearch",
		"--enable-features=SkipListAccountsWithoutGaiaCookies")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	if options.Headed {
		cmd.Args = append(cmd.Args, "--ozone-platform=x11")
		cmd.Env = append(os.Environ(), "DISPLAY=:"+startDisplay(t))
	} else {
		cmd.Args = append(cmd.Args, "--headless")
	}
	cmd.Args = append(append(cmd.Args, options.Args...), "about:blank")
	return serve(t, cmd)
}

// startDisplay starts an X server and returns its number.
func startDisplay(t testing.TB) string {
	t.Helper()
	cmd := exec.Command(find(t, "Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x1024x24")
	_, number := start(t, cmd, regexp.MustCompile(`(?m)^(\d+)\n`))
	return number
}
