package standin

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/browserbroker/browserbroker/internal/sys/localzone"
	"github.com/browserbroker/browserbroker/internal/wire/proxyrules"
)

// request is all that a stand-in sends, after its pipes. When it closes its side, the launch is over.
type request struct {
	Name                    string // the stand-in's
	Args                    []string
	Dir, TimeZone, Language string
	Proxy                   []string // the flags that its environment stands for
	Worker                  string
	Debugging               bool // a person steps through the client
}

// order is something for a stand-in to print. The last one has it exit, or become a browser.
type order struct {
	Stdout, Stderr string
	Become         string // the browser of this machine that is to take the launch
	Exit           bool
	Code           int
}

// WorkerVariable names the process of a test runner, so that its marks reach the browsers that it has launched.
const WorkerVariable = "BROKER_TESTS_WORKER"

// Main returns at once, unless this process was started as a stand-in. Then it plays the browser and exits.
func Main() {
	socket, name, args, ok := invocation()
	if !ok {
		return
	}
	code, err := play(socket, name, args)
	if err != nil {
		fmt.Fprint(os.Stderr, errorLine(err))
		code = 1
	}
	os.Exit(code)
}

func errorLine(err error) string { return "brokerctl: " + err.Error() + "\n" }

//nolint:staticcheck // Chrome's words
var errNoPipes = errors.New("Remote debugging pipe file descriptors are not open: it needs 3 and 4")

var errHostGone = errors.New("this stand-in for Chrome works only while the `brokerctl run` that made it is running")

func play(socket, name string, args []string) (code int, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errHostGone, err)
	}
	if err := sendPipes(conn, parseArguments(args)); err != nil {
		return 0, err
	}
	dir, _ := os.Getwd() // without one, only relative paths fail
	debugging := !slices.Contains([]string{"", "0", "false"}, os.Getenv("PWDEBUG"))
	var proxy []string
	if runtime.GOOS == "linux" { // elsewhere Chrome asks the system
		proxy = proxyrules.ImpliedFlags(os.Getenv)
	}
	if err := gob.NewEncoder(conn).Encode(request{
		Name: name, Args: args, Dir: dir, TimeZone: localzone.Name(), Language: localzone.Language(),
		Proxy: proxy, Worker: os.Getenv(WorkerVariable), Debugging: debugging,
	}); err != nil {
		return 0, errHostGone
	}
	go releaseOnSignal(conn)
	for orders := gob.NewDecoder(conn); ; {
		var o order
		if orders.Decode(&o) != nil {
			return 0, errHostGone
		}
		_, _ = os.Stdout.WriteString(o.Stdout)
		_, _ = os.Stderr.WriteString(o.Stderr)
		if o.Become != "" {
			return become(o.Become, args)
		}
		if o.Exit {
			return o.Code, nil
		}
	}
}

// releaseOnSignal shuts down cleanly, as Chrome does: when the process has gone, so have its lease and its port.
func releaseOnSignal(conn *net.UnixConn) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	<-signals
	signal.Stop(signals) // a second one ends the process at once
	_ = conn.CloseWrite()
}
